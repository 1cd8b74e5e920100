project(
  'hexrun',
  ['c', 'cpp'],
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0',
  default_options: [
    'c_std=c99',
    'cpp_std=c++20',
    'optimization=2',
    'debug=false',
    'warning_level=2',
  ],
)

# Designated initialisers leave fields out on purpose: zero is every field's default.
add_project_arguments('-Wno-missing-field-initializers', language: ['c', 'cpp'])

threads = dependency('threads')
tbb = dependency('tbb', include_type: 'system')
json = dependency('nlohmann_json', include_type: 'system')
# It has no pkg-config file.
if meson.get_compiler('cpp').has_header('protozero/pbf_reader.hpp')
  protozero = declare_dependency()
else
  protozero = subproject('protozero').get_variable('protozero_dep')
endif
boost_dll = declare_dependency(
  compile_args: '-DBOOST_DLL_USE_STD_FS',
  dependencies: [dependency('boost'), dependency('dl')],
)

subdir('sdk')
subdir('core')
subdir('plugins')
subdir('apps/hexrun')
subdir('tests')
