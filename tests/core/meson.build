core_test_arguments = ['-DBUILT_PLUGINS="@0@"'.format(meson.project_build_root() / 'plugins')]

programs += {
  # Through the public API.
  'core_test': {
    'sources': files(
      'api_test.cpp',
      'async_test.cpp',
      'concurrency_test.cpp',
      'errors_test.cpp',
      'graph_builder_test.cpp',
      'placement_test.cpp',
      'shapes_test.cpp',
      'sharing_test.cpp',
      'stream_test.cpp',
    ),
  },
  'limits_test': {'sources': files('limits_test.cpp', 'soak_test.cpp') + test_heap},

  # Of the core's own classes. A plugin has one host, so these cannot share a program with the API.
  'core_internals_test': {
    'sources': files(
      'internals/base_test.cpp',
      'internals/cost_test.cpp',
      'internals/deferral_test.cpp',
      'internals/lengths_test.cpp',
      'internals/partitioning_test.cpp',
      'internals/passes_test.cpp',
      'internals/rotation_test.cpp',
    ),
    'dependencies': [core_internals, declare_dependency(compile_args: core_test_arguments)],
    'override_options': unity,
  },
}
