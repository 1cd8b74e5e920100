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

# Each folder adds its GoogleTest programs here, and its other targets to `test_programs`.
programs = {}
test_programs = []
subdir('core')
subdir('plugins/doubles')
subdir('plugins/cpu')
subdir('plugins/fpga')
subdir('plugins/gpu')
subdir('plugins/paddle')
subdir('plugins/proxy')
subdir('sdk')
subdir('fuzz')
foreach name, program : programs
  test_programs += executable(
    name,
    program['sources'],
    dependencies: [test_support] + program.get('dependencies', []),
    objects: program.get('objects', []),
    override_options: ['optimization=0'] + program.get('override_options', []),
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
