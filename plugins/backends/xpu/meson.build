# The int16 arithmetic fixes every rounding, so the compiler may vectorise it but not contract it.
xpu_arithmetic = static_library(
  'xpu_arithmetic',
  'int16_arithmetic.cpp',
  'emulator/exact_gemm.cpp',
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
      'compiler/fusion.cpp',
      'compiler/operators.cpp',
      'compiler/plan.cpp',
      'compiler/resnet50.cpp',
      'compiler/subpixel.cpp',
      'compiler/weights.cpp',
      'device.cpp',
      'emulator/emulator.cpp',
      'plugin.cpp',
      'program.cpp',
    ),
    'dependencies': [declare_dependency(link_with: xpu_arithmetic), cpu_kernels, boost_dll],
    'override_options': unity,
  },
}
