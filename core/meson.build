core_sources = files(
  'api/c_api.cpp',
  'compile/body_types.cpp',
  'compile/builder.cpp',
  'compile/control_ops.cpp',
  'compile/folding.cpp',
  'compile/inference.cpp',
  'compile/inlining.cpp',
  'compile/lowering.cpp',
  'compile/merging.cpp',
  'compile/pins.cpp',
  'compile/placement.cpp',
  'compile/schedule.cpp',
  'compile/unsupported.cpp',
  'graph/attribute.cpp',
  'graph/constant.cpp',
  'graph/extract.cpp',
  'graph/graph.cpp',
  'graph/tensor.cpp',
  'graph/verify.cpp',
  'host/boundary.cpp',
  'host/cpu_quota.cpp',
  'host/disk_cache.cpp',
  'host/fork.cpp',
  'host/log.cpp',
  'host/memory.cpp',
  'host/threads.cpp',
  'model/mapped_file.cpp',
  'model/model.cpp',
  'model/source.cpp',
  'plugins/backend.cpp',
  'plugins/devices.cpp',
  'plugins/elf_check.cpp',
  'plugins/library.cpp',
  'plugins/registry.cpp',
  'report/inspection.cpp',
  'report/inventory.cpp',
  'report/trace.cpp',
  'run/call.cpp',
  'run/collection.cpp',
  'run/control_flow.cpp',
  'run/deferred.cpp',
  'run/device_choice.cpp',
  'run/executable.cpp',
  'run/failover.cpp',
  'run/flow_graph.cpp',
  'run/guards.cpp',
  'run/partition_call.cpp',
  'run/request.cpp',
  'run/session.cpp',
  'run/stage_plan.cpp',
  'run/variants.cpp',
)
xxhash_headers = dependency('libxxhash', include_type: 'system').partial_dependency(includes: true)
core_libraries = [sdk_internal, boost_dll, json, tbb, threads, xxhash_headers]

libhexrun = shared_library(
  'hexrun',
  core_sources,
  cpp_args: ['-DHEXRUN_VERSION="@0@"'.format(meson.project_version())],
  dependencies: core_libraries,
  gnu_symbol_visibility: 'inlineshidden',
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'exports.map'],
  link_depends: 'exports.map',
  install: true,
  install_dir: library_folder,
  install_rpath: '$ORIGIN',
  kwargs: is_wheel ? {} : {'version': abi_version + '.0'}, # A wheel cannot hold links.
)

# What an application links.
hexrun = declare_dependency(link_with: libhexrun, dependencies: [sdk, threads])

# The core's own classes, for its unit tests and the worker.
core_internals = declare_dependency(include_directories: '.', dependencies: core_libraries)
core_objects = libhexrun.extract_objects(
  'graph/attribute.cpp',
  'graph/constant.cpp',
  'graph/graph.cpp',
  'graph/tensor.cpp',
  'host/boundary.cpp',
  'host/cpu_quota.cpp',
  'host/disk_cache.cpp',
  'host/fork.cpp',
  'host/log.cpp',
  'host/memory.cpp',
  'host/threads.cpp',
)

# The library looks for plugins in a folder beside itself.
custom_target(
  output: 'hexrun-plugins',
  command: ['ln', '-sfn', '..' / 'plugins', '@OUTPUT@'],
  build_by_default: true,
)
