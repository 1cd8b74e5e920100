project('tiny', 'c', default_options: ['c_std=c99', 'buildtype=release'])

hexrun = dependency('hexrun-plugin')
shared_module(
  'tiny',
  'tiny.c',
  name_prefix: '',
  dependencies: hexrun,
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: hexrun.get_variable('plugindir'),
)
