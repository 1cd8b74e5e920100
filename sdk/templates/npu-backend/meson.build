project('npu', 'cpp', version: '0.1', default_options: ['cpp_std=c++20', 'buildtype=release'])

hexrun = dependency('hexrun-plugin')
folder = hexrun.get_variable('plugindir')
if get_option('wheel')
  python = import('python').find_installation(pure: false)
  python.install_sources('hexrun_npu/__init__.py', subdir: 'hexrun_npu')
  folder = python.get_install_dir() / 'hexrun_npu'
endif

shared_module(
  'npu',
  ['chip.cpp', 'npu.cpp'] + (get_option('compiler') ? ['compiler.cpp'] : []),
  name_prefix: '',
  cpp_args: get_option('compiler') ? [] : ['-DNPU_WITHOUT_COMPILER'],
  dependencies: [hexrun, dependency('threads')],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: folder,
)
