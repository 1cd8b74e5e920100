# Plugins for the tests. They are built here, which is in nobody's search path.
toy_variants = {
  'toy': [],
  'toy-accelerator': ['-DTOY_FLAGS=(HXR_DEVICE_OWN_MEMORY|HXR_DEVICE_EMULATED)'],
  'broken-major': ['-DTOY_ABI_MAJOR=99'],
  'broken-short-backend': ['-DTOY_BACKEND_SIZE=offsetof(hxr_backend,run)'],
  'broken-no-entry': ['-Dhexrun_plugin=another_name'],
}
foreach name, flags : toy_variants
  test_programs += shared_module(
    name,
    'toy.c',
    name_prefix: '',
    c_args: ['-pedantic-errors'] + flags,
    dependencies: sdk,
    build_by_default: false,
  )
endforeach

test_programs += shared_module(
  'probes',
  'probes.cpp',
  name_prefix: '',
  dependencies: [sdk, threads],
  gnu_symbol_visibility: 'hidden',
  override_options: 'optimization=0',
  build_by_default: false,
)
