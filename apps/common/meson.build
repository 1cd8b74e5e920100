common_libraries = [hexrun, sdk_internal, json, protozero]
common = declare_dependency(
  dependencies: common_libraries,
  include_directories: '.',
  link_with: static_library(
    'common',
    'onnx_writer.cpp',
    'tensors/array.cpp',
    'tensors/json_answer.cpp',
    'tensors/json_elements.cpp',
    'tensors/npy.cpp',
    'text/files.cpp',
    dependencies: common_libraries,
    gnu_symbol_visibility: 'inlineshidden',
  ),
)
