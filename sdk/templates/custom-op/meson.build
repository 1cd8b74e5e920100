project('example', 'cpp', default_options: ['cpp_std=c++20', 'buildtype=release'])

hexrun = dependency('hexrun-plugin')
shared_module(
  'example',
  'example.cpp',
  name_prefix: '',
  dependencies: hexrun,
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: hexrun.get_variable('plugindir'),
)
