schema_text = configure_file(
  input: 'schema_text.cpp.in',
  output: 'schema_text.cpp',
  configuration: {'SCHEMA': import('fs').read('../../schemas/deployment.schema.json')},
)
deploy_libraries = [common, tbb]
deploy = declare_dependency(
  dependencies: deploy_libraries,
  include_directories: '..',
  link_with: static_library(
    'deploy',
    'calibration.cpp',
    'config.cpp',
    'deployment.cpp',
    'marks.cpp',
    'preparation.cpp',
    'reading.cpp',
    'schema.cpp',
    'stage.cpp',
    'steps.cpp',
    'word_list.cpp',
    schema_text,
    cpp_args: '-DVALIJSON_USE_EXCEPTIONS',
    dependencies: deploy_libraries + dependency('valijson'),
    include_directories: '..',
    gnu_symbol_visibility: 'inlineshidden',
  ),
)
