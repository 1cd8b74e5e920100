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

# A wheel holds the library, the plugins and the command in the package's own folder.
is_wheel = get_option('wheel')
python_wanted = get_option('python').disable_auto_if(
  meson.is_cross_build() or not get_option('b_lundef'),
)
python = import('python').find_installation(required: python_wanted, pure: false)
pybind11 = dependency('pybind11', required: python_wanted, include_type: 'system')
package_folder = is_wheel ? python.get_install_dir() / 'hexrun' : ''
beside_library = is_wheel ? ['-Wl,-rpath,$ORIGIN'] : []

subdir('sdk')
subdir('core')
subdir('plugins')
subdir('apps/common')
subdir('apps/deploy')
subdir('apps/serve')
subdir('apps/hexrun')
if python.found() and pybind11.found()
  subdir('apps/python/hexrun')
endif
if not is_wheel
  subdir('tests')
endif
