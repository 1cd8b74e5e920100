project('onednn', 'cpp', default_options: ['cpp_std=c++20', 'buildtype=release'])

cpp = meson.get_compiler('cpp')
hexrun = dependency('hexrun-plugin')
shared_module(
  'onednn',
  'onednn.cpp',
  name_prefix: '',
  dependencies: [hexrun, cpp.find_library('dnnl'), cpp.find_library('gomp')],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: hexrun.get_variable('plugindir'),
)
