project('onednn', 'cpp', default_options: ['cpp_std=c++20', 'buildtype=release'])

hexrun = dependency('hexrun-plugin')
shared_module(
  'onednn',
  'onednn.cpp',
  name_prefix: '',
  dependencies: [hexrun, dependency('openmp'), meson.get_compiler('cpp').find_library('dnnl')],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: hexrun.get_variable('plugindir'),
)
