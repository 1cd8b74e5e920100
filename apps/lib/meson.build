# What the command, the server and the Python package share. All of it uses the public API only.
schema_text = configure_file(
  input: 'deployment/schema_text.cpp.in',
  output: 'schema_text.cpp',
  configuration: {'SCHEMA': import('fs').read('../../schemas/deployment.schema.json')},
)
apps_lib_dependencies = [hexrun, sdk_internal, json, tbb]
apps_lib = declare_dependency(
  dependencies: apps_lib_dependencies,
  include_directories: '..',
  link_with: static_library(
    'apps',
    'deployment/calibration.cpp',
    'deployment/config.cpp',
    'deployment/deployed_model.cpp',
    'deployment/deployment.cpp',
    'deployment/document.cpp',
    'deployment/schema.cpp',
    'deployment/signature.cpp',
    'io/files.cpp',
    'processing/annotations.cpp',
    'processing/postprocessor.cpp',
    'processing/preprocessor.cpp',
    'processing/processing_graph.cpp',
    'processing/vocabulary.cpp',
    'tensors/array.cpp',
    'tensors/json_answer.cpp',
    'tensors/json_elements.cpp',
    'tensors/npy.cpp',
    schema_text,
    cpp_args: '-DVALIJSON_USE_EXCEPTIONS',
    dependencies: apps_lib_dependencies + dependency('valijson'),
    include_directories: '..',
    gnu_symbol_visibility: 'inlineshidden',
    override_options: apps_unity,
  ),
)
