if is_variable('cpu_kernels')
  programs += {
    'cpu_test': {
      'sources': files('cores_test.cpp', 'kernels_test.cpp'),
      'dependencies': [cpu_kernels],
    },
  }
endif
