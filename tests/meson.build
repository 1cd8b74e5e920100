# `meson test` runs each GoogleTest program and each folder's tests in Python, in suites that are
# named after the folders. `./dev test` builds the target `test-programs` and hands the same tests
# to one pytest, which spreads single cases over the cores.
fs = import('fs')
gtest = [
  dependency('gtest_main', include_type: 'system'),
  dependency('gmock', include_type: 'system'),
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

# tests/tools/test_suites.py fails if a test is in none of these folders.
test_folders = [
  'core',
  'sdk',
  'plugins',
  'plugins/base',
  'plugins/onnx',
  'plugins/paddle',
  'plugins/cpu',
  'plugins/gpu',
  'plugins/xpu',
  'plugins/fpga',
  'plugins/proxy',
  'apps',
  'fuzz',
  'tools',
]

# A folder's meson.build adds its GoogleTest programs to `programs`, and any other target that its
# tests need to `test_programs`. A program's name ends in `_test`, by which conftest.py finds it.
test_programs = []
gtest_programs = []
subdir('plugins/doubles')
foreach test_folder : test_folders
  programs = {}
  if fs.exists(test_folder / 'meson.build')
    subdir(test_folder)
  endif
  foreach name, program : programs
    built = executable(
      name,
      program['sources'],
      dependencies: [test_support] + program.get('dependencies', []),
      override_options: ['optimization=0'] + program.get('override_options', []),
      build_by_default: false,
    )
    gtest_programs += [[name, built, test_folder]]
  endforeach
endforeach

# A target of an optional part that is left out is a disabler, which would disable the whole list.
fixtures = enabled_products
foreach target : test_programs
  if not is_disabler(target)
    fixtures += target
  endif
endforeach

# Tests depend on this stamp and not on the targets, since Meson would add the folder of each
# library to LD_LIBRARY_PATH, and the XPU backend would then find the doubles of its vendor's.
fixtures_stamp = custom_target(
  output: 'fixtures.stamp',
  command: ['touch', '@OUTPUT@'],
  depends: fixtures,
)

test_environment = {
  'HEXRUN_BUILD': meson.project_build_root(),
  'HEXRUN_EMULATOR': meson.get_external_property('emulator', ''),
  # Meson would have malloc fill each block, which commits the pages that the tests of memory count.
  'MALLOC_PERTURB_': '0',
}
test_settings = {
  'depends': fixtures_stamp,
  'env': test_environment,
  'timeout': 0,  # The tests give each process that they start a deadline of its own.
  'workdir': meson.project_source_root(),
}

everything = [fixtures_stamp]
foreach entry : gtest_programs
  if not is_disabler(entry[1])
    everything += entry[1]
    suites = entry[2].split('/') + 'googletest'
    test(entry[0], entry[1], suite: suites, kwargs: test_settings + {'timeout': 1800})
  endif
endforeach
alias_target('test-programs', everything)

# The interpreter is the one that runs Meson, for which the Python package is built too.
test_python = import('python').find_installation()
foreach test_folder : test_folders
  arguments = ['-m', 'pytest', '-n', 'auto', 'tests' / test_folder]
  foreach other : test_folders
    if other.startswith(test_folder + '/')
      arguments += '--ignore=tests' / other
    endif
  endforeach
  test(
    fs.name(test_folder) + '_pytest',
    test_python,
    args: arguments,
    is_parallel: false,  # Each one already uses every core.
    suite: test_folder.split('/') + 'pytest',
    kwargs: test_settings,
  )
endforeach

subdir('bench')
