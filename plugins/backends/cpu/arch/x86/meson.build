cpu_kernels = declare_dependency(
  link_with: static_library(
    'x86_kernels',
    'instruction_sets.cpp',
    shared_kernels,
    cpp_args: simd_loops,
    dependencies: [plugin_common, cpu, highway_headers],
    gnu_symbol_visibility: 'inlineshidden',
  ),
  dependencies: [cpu],
)
plugins += {'backend-x86': {'sources': files('plugin.cpp'), 'dependencies': [cpu_kernels]}}
