# `./dev test` builds the target `test-programs`, and pytest runs them with the tests in Python.
gtest = [
  dependency('gtest_main', required: false, disabler: true, include_type: 'system'),
  dependency('gmock', required: false, disabler: true, include_type: 'system'),
]
plugins_macro = '-DTEST_PLUGINS="@0@"'.format(meson.current_build_dir() / 'plugins' / 'doubles')
test_support = declare_dependency(
  include_directories: '.',
  dependencies: [gtest, hexrun, json, protozero],
  compile_args: plugins_macro,
  link_with: static_library(
    'test_support',
    'support/test_model.cpp',
    cpp_args: plugins_macro,
    dependencies: [hexrun, protozero],
    build_by_default: false,
  ),
)

test_heap = files('support/heap.cpp')

programs = {
  'sdk_test': {
    'sources': files('sdk/arena_test.cpp', 'sdk/geometry_test.cpp', 'sdk/view_test.cpp'),
  },
  'paddle_test': {
    'sources': files('plugins/paddle/session_test.cpp'),
  },
  'gpu_test': {
    'sources': files('plugins/gpu/session_test.cpp'),
  },
  'isolation_test': {
    'sources': files('isolation/session_test.cpp'),
  },
  'limits_test': {
    'sources': files('core/limits_test.cpp', 'core/soak_test.cpp') + test_heap,
  },
  'core_test': {
    'sources': files(
      'core/api_test.cpp',
      'core/concurrency_test.cpp',
      'core/host_test.cpp',
      'core/placement_test.cpp',
      'core/shapes_test.cpp',
    ),
    'dependencies': [core_internals],
    'objects': core_objects,
  },
}
if is_variable('cpu_kernels')
  programs += {
    'cpu_test': {
      'sources': files('plugins/cpu/cores_test.cpp', 'plugins/cpu/kernels_test.cpp'),
      'dependencies': [cpu_kernels],
    },
  }
endif
if is_variable('fpga_driver')
  programs += {
    'fpga_test': {
      'sources': files('plugins/fpga/board_test.cpp', 'plugins/fpga/driver_test.cpp'),
      'dependencies': [fpga_driver],
    },
  }
endif

test_programs = []
subdir('plugins/doubles')
subdir('sdk')
subdir('fuzz')
foreach name, program : programs
  test_programs += executable(
    name,
    program['sources'],
    dependencies: [test_support] + program.get('dependencies', []),
    objects: program.get('objects', []),
    override_options: 'optimization=0',
    build_by_default: false,
  )
endforeach

# One program that lacks a library would disable the whole alias.
buildable = []
foreach program : test_programs
  if not is_disabler(program)
    buildable += program
  endif
endforeach
alias_target('test-programs', buildable)
