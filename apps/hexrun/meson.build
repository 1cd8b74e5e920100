# Nothing in the command is hot, and it compiles far sooner so.
command_build = apps_unity + ['optimization=1']

# The fuzzers start from these cases too.
conform_cases = declare_dependency(
  dependencies: apps_lib,
  include_directories: '.',
  link_with: static_library(
    'conform_cases',
    'conform/case_builder.cpp',
    'conform/generators/conv_pool.cpp',
    'conform/generators/data_movement.cpp',
    'conform/generators/elementwise.cpp',
    'conform/generators/fusion_patterns.cpp',
    'conform/generators/generators.cpp',
    'conform/generators/indexing.cpp',
    'conform/generators/language.cpp',
    'conform/generators/matmul.cpp',
    'conform/generators/reductions.cpp',
    'conform/generators/timed_layers.cpp',
    dependencies: apps_lib,
    override_options: command_build,
  ),
)

hexrun_command = executable(
  'hexrun',
  'commands/bench.cpp',
  'commands/calibrate.cpp',
  'commands/conform.cpp',
  'commands/explain.cpp',
  'commands/init.cpp',
  'commands/inspect.cpp',
  'commands/inventory.cpp',
  'commands/run.cpp',
  'commands/run_deployment.cpp',
  'commands/serve.cpp',
  'commands/tune.cpp',
  'commands/verify.cpp',
  'comparison.cpp',
  'conform/case_runner.cpp',
  'conform/child_process.cpp',
  'conform/device_claims.cpp',
  'conform/junit.cpp',
  'conform/markdown.cpp',
  'help.cpp',
  'init/model_traits.cpp',
  'init/paddle_postprocessing.cpp',
  'init/paddle_preprocessing.cpp',
  'init/paddle_settings.cpp',
  'inputs/feeds.cpp',
  'inputs/folders.cpp',
  'inputs/samples.cpp',
  'inputs/tensor_argument.cpp',
  'inputs/tensor_proto.cpp',
  'main.cpp',
  'options/arguments.cpp',
  'options/idle_options.cpp',
  'options/settings.cpp',
  'options/value_types.cpp',
  'outputs/exports.cpp',
  'outputs/file_guard.cpp',
  'text/console.cpp',
  'text/json_text.cpp',
  'text/progress.cpp',
  'text/report_tables.cpp',
  'text/table.cpp',
  'workload.cpp',
  dependencies: [
    apps_lib,
    boost_dll,
    conform_cases,
    protozero,
    dependency('boost', modules: 'program_options'),
    dependency('fmt', include_type: 'system'),
    dependency('yaml-cpp', include_type: 'system'),
  ],
  override_options: command_build,
  link_args: beside_library,
  install: true,
  install_dir: command_folder,
  install_rpath: is_wheel ? '' : '$ORIGIN/..',
)
products += hexrun_command
if not is_wheel
  install_symlink(
    'hexrun',
    pointing_to: to_prefix['bindir'] / command_folder / 'hexrun',
    install_dir: get_option('bindir'),
  )
endif

# The command finds it beside itself.
products += shared_module(
  'hexrun-serve',
  server_sources,
  name_prefix: '',
  dependencies: server_routes,
  gnu_symbol_visibility: 'inlineshidden',
  link_args: beside_library,
  install: true,
  install_dir: command_folder,
  install_rpath: is_wheel ? '' : '$ORIGIN/..',
)
