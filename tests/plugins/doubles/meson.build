# Plugins for the tests. They are built here, which is in nobody's search path.
toy_variants = {
  'toy': [],
  'toy-accelerator': ['-DTOY_FLAGS=(HXR_DEVICE_OWN_MEMORY|HXR_DEVICE_EMULATED)'],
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

test_programs += shared_module('faulty', 'faulty.c', name_prefix: '', dependencies: sdk, build_by_default: false)

foreach fault : ['major', 'null-function', 'odd-name', 'same-backend', 'short-backend', 'short-plugin', 'two-backends']
  test_programs += shared_module(
    'broken-' + fault,
    'faulty.c',
    name_prefix: '',
    c_args: '-DFAULT="@0@"'.format(fault),
    dependencies: sdk,
    build_by_default: false,
  )
endforeach

foreach name, flags : {'probes': '0', 'probes-waiting': 'HXR_DEVICE_WAITS'}
  test_programs += shared_module(
    name,
    'probes.cpp',
    name_prefix: '',
    cpp_args: '-DPROBE_FLAGS=' + flags,
    dependencies: [sdk, threads],
    gnu_symbol_visibility: 'hidden',
    override_options: 'optimization=0',
    build_by_default: false,
  )
endforeach

foreach name, flags : {'cards': [], 'cards-submitting': ['-DCARDS_SUBMIT']}
  test_programs += shared_module(
    name,
    'cards.cpp',
    name_prefix: '',
    cpp_args: flags,
    dependencies: [sdk, threads],
    gnu_symbol_visibility: 'hidden',
    override_options: 'optimization=1',
    build_by_default: false,
  )
endforeach

foreach name, flags : {'loops': [], 'halves': ['-DLOOPS_HALVES']}
  test_programs += shared_module(
    name,
    'loops.cpp',
    name_prefix: '',
    cpp_args: flags,
    dependencies: sdk_internal,
    gnu_symbol_visibility: 'hidden',
    build_by_default: false,
  )
endforeach

test_programs += shared_module(
  'pinning',
  'pinning.cpp',
  name_prefix: '',
  dependencies: [sdk, threads],
  gnu_symbol_visibility: 'hidden',
  override_options: 'optimization=0',
  build_by_default: false,
)

foreach name : ['alpha', 'beta', 'gpu']
  test_programs += shared_module(
    'gpus-' + name,
    'gpus.cpp',
    name_prefix: '',
    cpp_args: '-DGPUS_NAME="@0@"'.format(name),
    dependencies: [sdk, threads],
    gnu_symbol_visibility: 'hidden',
    override_options: 'optimization=0',
    build_by_default: false,
  )
endforeach

if 'backend-opencl' in plugins
  subdir('opencl')
endif
if 'backend-vulkan' in plugins
  subdir('vulkan')
endif
subdir('xpu')
