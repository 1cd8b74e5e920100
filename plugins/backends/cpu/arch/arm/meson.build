if host_machine.cpu_family() != 'aarch64'
  plugins += {'backend-arm': {'sources': files('unavailable.cpp')}}
  subdir_done()
endif

cpu_kernels = declare_dependency(
  link_with: static_library(
    'arm_kernels',
    'instruction_sets.cpp',
    shared_kernels,
    # Scheduling before registers are given out lengthens values' lives, until they spill.
    cpp_args: simd_loops + meson.get_compiler('cpp').get_supported_arguments('-fno-schedule-insns'),
    dependencies: [plugin_common, cpu, highway_headers],
    gnu_symbol_visibility: 'inlineshidden',
  ),
  dependencies: [cpu],
)
plugins += {'backend-arm': {'sources': files('plugin.cpp'), 'dependencies': [cpu_kernels]}}
