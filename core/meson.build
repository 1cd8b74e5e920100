# A folder includes only those that come before it here. A test holds to that.
# The compact sources are built for size.
compact_sources = files(
  # What the operating system gives: files, forks, CPU quotas.
  'os/cpu_quota.cpp',
  'os/elf_check.cpp',
  'os/fork.cpp',
  'os/machine_state.cpp',
  'os/mapped_file.cpp',
)
core_sources = files(
  # Services: errors, logging, memory, threads, cancellation, caches.
  'base/boundary.cpp',
  'base/hash.cpp',
  'base/helper_threads.cpp',
  'base/log.cpp',
  'base/memory.cpp',
  'base/run_queue.cpp',
  'base/threads.cpp',
  # The SSA graph, and asking operators about its nodes.
  'ir/attribute.cpp',
  'ir/call.cpp',
  'ir/constant.cpp',
  'ir/control_ops.cpp',
  'ir/graph.cpp',
  'ir/graph_copier.cpp',
  'ir/inference.cpp',
  'ir/tensor.cpp',
  'ir/verify.cpp',
)
compact_sources += files(
  'base/disk_cache.cpp',

  # Finding plugins, reading models, opening devices.
  'loader/backend.cpp',
  'loader/builder.cpp',
  'loader/device_finder.cpp',
  'loader/devices.cpp',
  'loader/host_memory.cpp',
  'loader/host_table.cpp',
  'loader/model.cpp',
  'loader/plugin.cpp',
  'loader/registry.cpp',
  'loader/source.cpp',
)
core_sources += files(
  # Transformations of the graph. pipeline.cpp lists them in order.
  'passes/body_types.cpp',
  'passes/branch_inlining.cpp',
  'passes/constant_folding.cpp',
  'passes/cse.cpp',
  'passes/decomposition.cpp',
  'passes/deferral.cpp',
  'passes/legalizer.cpp',
  'passes/lowering.cpp',
  'passes/outlining.cpp',
  'passes/pins.cpp',
  'passes/pipeline.cpp',
  'passes/probabilities.cpp',
  'passes/rewriting.cpp',
  'passes/unsupported.cpp',
)
compact_sources += files(
  # Placement on devices, stages and partitions.
  'partition/assignment.cpp',
  'partition/grouping.cpp',
  'partition/islands.cpp',
  'partition/lengths.cpp',
  'partition/narrowing.cpp',
  'partition/partitioning.cpp',
  'partition/placement.cpp',
  'partition/programs.cpp',
  'partition/schedule.cpp',

  # What a placement costs, and the search for the cheapest.
  'cost/cost_model.cpp',
  'cost/fitting.cpp',
  'cost/forecast.cpp',
  'cost/observation.cpp',
  'cost/search.cpp',
  'cost/work_graph.cpp',
)
core_sources += files(
  # Executing a compiled graph, on a flow graph.
  'runtime/control_flow.cpp',
  'runtime/flow_graph.cpp',
  'runtime/partition_call.cpp',
  'runtime/request.cpp',
  'runtime/scan_output.cpp',
  'runtime/stage_plan.cpp',
)
compact_sources += files(
  'runtime/deferred_graph.cpp',
  'runtime/executable.cpp',
  'runtime/partition_tuning.cpp',

  # The policies that choose among compiled graphs: failover, sharing and auto.
  'runners/auto_device.cpp',
  'runners/buckets.cpp',
  'runners/compilation.cpp',
  'runners/device_runner.cpp',
  'runners/dispatcher.cpp',
  'runners/failover.cpp',
  'runners/fixed_shapes.cpp',
  'runners/known_devices.cpp',
  'runners/pipeline.cpp',
  'runners/placement_trials.cpp',
  'runners/rotation.cpp',
  'runners/sample_cuts.cpp',
  'runners/shared_devices.cpp',
  'runners/split_check.cpp',
  'runners/standbys.cpp',
  'runners/trial.cpp',
)
core_sources += files(
  # Ports, limits, optional inputs and streams.
  'session/bound_outputs.cpp',
  'session/ports.cpp',
  'session/session.cpp',
)
compact_sources += files(
  'session/first_states.cpp',
  'session/settings.cpp',
  'session/state_length.cpp',
  'session/state_pairs.cpp',
  'session/stream.cpp',
  'session/variants.cpp',

  # JSON reports and memory guards, which watch a run from outside.
  'diagnostics/inspection.cpp',
  'diagnostics/inventory.cpp',
  'diagnostics/listing.cpp',
  'diagnostics/memory_guards.cpp',
  'diagnostics/trace.cpp',
  'diagnostics/tuning.cpp',

  # Compiled models in a file.
  'package/compiler.cpp',
  'package/container.cpp',
  'package/excerpts.cpp',
  'package/reader.cpp',
  'package/writer.cpp',

  # The functions of hexrun.h.
  'api/options.cpp',
)
xxhash_headers = dependency('libxxhash', include_type: 'system').partial_dependency(includes: true)
core_libraries = [sdk_internal, boost_dll, json, protozero, tbb, threads, xxhash_headers]
core_arguments = ['-DHEXRUN_VERSION="@0@"'.format(meson.project_version()), '-ffunction-sections', '-fdata-sections']

core_parts = []
foreach name, sources : {'core': core_sources, 'compact': compact_sources}
  core_parts += static_library(
    name,
    sources,
    cpp_args: core_arguments,
    dependencies: core_libraries,
    gnu_symbol_visibility: 'inlineshidden',
    override_options: unity + (name == 'compact' ? for_size : []),
  )
endforeach

# The core's own classes, for the library, the worker and the unit tests.
core_internals = declare_dependency(
  include_directories: '.',
  dependencies: core_libraries,
  link_with: core_parts,
)

libhexrun = shared_library(
  'hexrun',
  'api/c_api.cpp',
  'api/streams.cpp',
  cpp_args: core_arguments,
  dependencies: core_internals,
  gnu_symbol_visibility: 'inlineshidden',
  override_options: for_size,
  # Its helper threads outlast the sessions, so it is never unloaded.
  link_args: [
    '-Wl,-z,nodelete',
    '-Wl,--gc-sections',
    '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  ],
  link_depends: 'exports.map',
  install: true,
  install_dir: library_folder,
  install_rpath: '$ORIGIN',
  kwargs: is_wheel ? {} : {'version': abi_version + '.0'}, # A wheel cannot hold links.
)

# What an application links.
hexrun = declare_dependency(link_with: libhexrun, dependencies: [sdk, threads])

# The library looks for plugins in a folder beside itself.
products += custom_target(
  output: 'hexrun-plugins',
  command: ['ln', '-sfn', '..' / 'plugins', '@OUTPUT@'],
  build_by_default: true,
)
