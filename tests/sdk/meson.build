programs += {
  'sdk_test': {
    'sources': files(
      'arena_test.cpp',
      'epilogue_test.cpp',
      'geometry_test.cpp',
      'operators_test.cpp',
      'view_planner_test.cpp',
      'view_test.cpp',
    ),
    'dependencies': [
      declare_dependency(
        compile_args: '-DBASE_OP_SET="@0@"'.format(meson.project_build_root() / 'plugins/opset-base.so'),
        dependencies: dependency('dl'),
      ),
    ],
    'override_options': unity,
  },
}

# The templates, against this tree. `test_kit.py` builds them against an installation.
foreach source : ['c-backend/tiny.c', 'cpp-backend/dense.cpp', 'custom-op/example.cpp']
  test_programs += shared_module(
    import('fs').stem(source),
    '../../sdk/templates' / source,
    name_prefix: '',
    c_args: '-pedantic-errors',
    dependencies: sdk,
    gnu_symbol_visibility: 'hidden',
    build_by_default: false,
  )
endforeach
npu_template = '../../sdk/templates/npu-backend'
foreach name, has_compiler : {'npu': true, 'npu-board': false}
  test_programs += shared_module(
    name,
    [npu_template / 'chip.cpp', npu_template / 'npu.cpp'],
    has_compiler ? [npu_template / 'compiler.cpp'] : [],
    name_prefix: '',
    cpp_args: has_compiler ? [] : ['-DNPU_WITHOUT_COMPILER'],
    dependencies: [sdk, threads],
    gnu_symbol_visibility: 'hidden',
    override_options: ['optimization=3'],
    build_by_default: false,
  )
endforeach
# Debian's oneDNN is for the build machine alone, and is not built with the sanitizers.
if not meson.is_cross_build() and get_option('b_sanitize') == 'none'
  cpp = meson.get_compiler('cpp')
  test_programs += shared_module(
    'onednn',
    '../../sdk/templates/library-backend/onednn.cpp',
    name_prefix: '',
    dependencies: [sdk, cpp.find_library('dnnl'), cpp.find_library('gomp')],
    gnu_symbol_visibility: 'hidden',
    build_by_default: false,
  )
endif
test_programs += executable(
  'run_model',
  '../../sdk/templates/application/run_model.c',
  dependencies: hexrun,
  build_by_default: false,
)
