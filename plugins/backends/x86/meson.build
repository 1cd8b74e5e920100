highway_headers = dependency('libhwy', include_type: 'system').partial_dependency(
  compile_args: true,
  includes: true,
)
x86_kernels = declare_dependency(
  link_with: static_library(
    'x86_kernels',
    'choice.cpp',
    'instruction_sets.cpp',
    dependencies: [sdk, cpu, highway_headers],
    gnu_symbol_visibility: 'inlineshidden',
  ),
  dependencies: [cpu],
)
plugins += {'backend-x86': {'sources': files('plugin.cpp'), 'dependencies': [x86_kernels]}}
