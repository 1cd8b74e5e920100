programs += {
  'core_test': {
    'sources': files(
      'api_test.cpp',
      'concurrency_test.cpp',
      'host_test.cpp',
      'placement_test.cpp',
      'shapes_test.cpp',
    ),
    'dependencies': [core_internals],
    'objects': core_objects,
  },
  'limits_test': {'sources': files('limits_test.cpp', 'soak_test.cpp') + test_heap},
}
