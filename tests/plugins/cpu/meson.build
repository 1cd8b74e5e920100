if is_variable('cpu_kernels')
  programs += {
    'cpu_test': {
      'sources': files(
        'blocking_test.cpp',
        'depth_first_test.cpp',
        'elementwise_test.cpp',
        'gemm_test.cpp',
        'planner_test.cpp',
        'self_check_test.cpp',
        'topology_test.cpp',
        'winograd_test.cpp',
      ),
      'dependencies': [cpu_kernels],
      'override_options': unity,
    },
  }
endif
