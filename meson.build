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
    'pkgconfig.relocatable=true',
  ],
)

# Designated initialisers leave fields out on purpose: zero is every field's default.
add_project_arguments('-Wno-missing-field-initializers', language: ['c', 'cpp'])

# Most of a small file's compile time goes to the templates of the standard library and of JSON. A
# target with `override_options: unity` compiles its files in batches, which instantiate them once.
# The names in such a target's anonymous namespaces must differ from file to file.
batch_size = get_option('batch_size')
unity = batch_size > 1 ? ['unity=on', 'unity_size=@0@'.format(batch_size)] : []

# What a board needs must stay small, so code that no kernel waits for may be built for size.
for_size = get_option('optimization') == '2' ? ['optimization=s'] : []

add_project_arguments(
  meson.get_compiler('cpp').get_supported_arguments(
    # A batch includes its files by absolute paths, which `assert` would put into the binaries.
    '-fmacro-prefix-map=@0@/='.format(meson.global_build_root()),
    # GCC takes a file in a batch for a header, where a member of an anonymous type is a mistake.
    '-Wno-subobject-linkage',
  ),
  language: 'cpp',
)

threads = dependency('threads')
tbb = dependency('tbb', include_type: 'system')
json = dependency('nlohmann_json', include_type: 'system')
# These have no pkg-config file.
foreach name, header : {
  'fp16': 'fp16.h',
  'protozero': 'protozero/pbf_reader.hpp',
  'valijson': 'valijson/schema.hpp',
}
  is_forced = get_option('wrap_mode') == 'forcefallback' or name in get_option('force_fallback_for')
  if not is_forced and meson.get_compiler('cpp').has_header(header)
    meson.override_dependency(name, declare_dependency())
  endif
endforeach
protozero = dependency('protozero')
boost_dll = declare_dependency(
  compile_args: '-DBOOST_DLL_USE_STD_FS',
  dependencies: [dependency('boost'), dependency('dl')],
)

is_wheel = get_option('wheel')
python_wanted = get_option('python').disable_auto_if(
  meson.is_cross_build() or not get_option('b_lundef'),
)
python = import('python').find_installation(required: python_wanted, pure: false)
pybind11 = dependency('pybind11', required: python_wanted, include_type: 'system')

# Each installed file finds the others by relative paths, so the whole tree can be moved. A wheel
# holds them all in the package's own folder.
library_folder = is_wheel ? python.get_install_dir() / 'hexrun' : get_option('libdir')
plugin_folder = library_folder / 'hexrun-plugins'
command_folder = is_wheel ? library_folder : library_folder / 'hexrun'
beside_library = is_wheel ? ['-Wl,-rpath,$ORIGIN'] : []
to_prefix = {}
foreach folder : ['bindir', 'libdir']
  steps = []
  foreach part : get_option(folder).split('/')
    steps += '..'
  endforeach
  to_prefix += {folder: '/'.join(steps)}
endforeach

# Folders add their entries, and `plugins/` builds them all, so that they land in one place.
plugins = {}
# Folders add the targets that a user runs or loads.
products = []
subdir('sdk')
subdir('core')
subdir('plugins/proxy')
subdir('apps/worker')
subdir('plugins')
subdir('apps')

# Before Meson 1.7 the default target includes the tests, so `./dev build` builds this one. A target
# of an optional part that is left out is a disabler, which would disable the whole list.
enabled_products = []
foreach product : products
  if not is_disabler(product)
    enabled_products += product
  endif
endforeach
alias_target('products', enabled_products)

if not is_wheel
  subdir('sdk/package')
  if get_option('tests').allowed()
    subdir('tests')
  endif
endif
