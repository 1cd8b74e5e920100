if is_variable('fpga_driver')
  programs += {
    'fpga_test': {
      'sources': files('board_test.cpp', 'driver_test.cpp', 'requantization_test.cpp', 'tiling_test.cpp'),
      'dependencies': [fpga_driver, fpga_arithmetic],
    },
  }
endif
