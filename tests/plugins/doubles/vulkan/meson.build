test_programs += shared_module(
  'libvulkan.so',
  'spy.cpp',
  name_prefix: '',
  name_suffix: '1',
  dependencies: dependency('dl'),
  override_options: 'optimization=0',
  build_by_default: false,
)
