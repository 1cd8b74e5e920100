programs += {
  'sdk_test': {'sources': files('arena_test.cpp', 'geometry_test.cpp', 'view_test.cpp')},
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
