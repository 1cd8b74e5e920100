# The contract fixes every rounding, and the loops that keep to it are left to the compiler.
xpu_arithmetic = static_library(
  'xpu_arithmetic',
  'contract.cpp',
  'emulator/products.cpp',
  cpp_args: ['-O3', '-ffp-contract=off', '-fno-trapping-math'],
  dependencies: [plugin_common, cpu],
  gnu_symbol_visibility: 'inlineshidden',
)
plugins += {
  'backend-xpu': {
    'sources': files(
      'card/card.cpp',
      'card/runtime.cpp',
      'card/self_test.cpp',
      'compiler/filter.cpp',
      'compiler/fusion.cpp',
      'compiler/operators.cpp',
      'compiler/plan.cpp',
      'compiler/resnet50.cpp',
      'compiler/weaving.cpp',
      'device.cpp',
      'emulator/emulator.cpp',
      'plugin.cpp',
      'program.cpp',
    ),
    'dependencies': [declare_dependency(link_with: xpu_arithmetic), cpu_kernels, dependency('dl')],
  },
}
