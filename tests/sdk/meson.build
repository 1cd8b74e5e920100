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
test_programs += executable(
  'run_model',
  '../../sdk/templates/application/run_model.c',
  dependencies: hexrun,
  build_by_default: false,
)
