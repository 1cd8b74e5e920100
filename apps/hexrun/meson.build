# The fuzzers start from these cases too.
conform_cases = declare_dependency(
  dependencies: common,
  include_directories: '.',
  link_with: static_library(
    'conform_cases',
    'conform/draft.cpp',
    'conform/generators/elementwise.cpp',
    'conform/generators/generators.cpp',
    'conform/generators/indexing.cpp',
    'conform/generators/layers.cpp',
    'conform/generators/movement.cpp',
    'conform/generators/patterns.cpp',
    'conform/generators/products.cpp',
    'conform/generators/reductions.cpp',
    'conform/generators/windows.cpp',
    dependencies: common,
  ),
)

hexrun_command = executable(
  'hexrun',
  'applicability.cpp',
  'commands/bench.cpp',
  'commands/calibrate.cpp',
  'commands/comparison.cpp',
  'commands/conform.cpp',
  'commands/explain.cpp',
  'commands/init.cpp',
  'commands/inspect.cpp',
  'commands/inventory.cpp',
  'commands/process.cpp',
  'commands/run.cpp',
  'commands/serve.cpp',
  'commands/verify.cpp',
  'conform/child.cpp',
  'conform/junit.cpp',
  'conform/markdown.cpp',
  'conform/trial.cpp',
  'feeds.cpp',
  'file_guard.cpp',
  'folders.cpp',
  'init/guesses.cpp',
  'init/paddle_after.cpp',
  'init/paddle_before.cpp',
  'init/paddle_settings.cpp',
  'main.cpp',
  'options.cpp',
  'overrides.cpp',
  'samples.cpp',
  'tensors/arguments.cpp',
  'text/display.cpp',
  'text/drawings.cpp',
  'text/progress.cpp',
  'workload.cpp',
  dependencies: [
    conform_cases,
    deploy,
    dependency('boost', modules: 'program_options'),
    dependency('dl'),
    dependency('fmt', include_type: 'system'),
    dependency('yaml-cpp', include_type: 'system'),
  ],
  override_options: 'optimization=1', # Its JSON compiles far sooner so, and nothing here is hot.
  link_args: beside_library,
  install: true,
  install_dir: command_folder,
  install_rpath: is_wheel ? '' : '$ORIGIN/..',
)
if not is_wheel
  install_symlink(
    'hexrun',
    pointing_to: to_prefix['bindir'] / command_folder / 'hexrun',
    install_dir: get_option('bindir'),
  )
endif

# The command finds it beside itself.
shared_module(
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
