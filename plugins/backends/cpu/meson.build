# The portable part of the CPU backends. Each architecture's plugin adds the micro-kernels.
cpu_includes = include_directories('..')
cpu = declare_dependency(
  include_directories: cpu_includes,
  link_with: static_library(
    'cpu',
    'compute/copy.cpp',
    'compute/epilogue.cpp',
    'compute/gemm_pass.cpp',
    'compute/packing.cpp',
    'compute/pointwise.cpp',
    'compute/tile_inputs.cpp',
    'compute/window_pass.cpp',
    'device.cpp',
    'ops/convolution.cpp',
    'ops/elementwise.cpp',
    'ops/matmul.cpp',
    'ops/movement.cpp',
    'ops/pooling.cpp',
    'ops/reductions.cpp',
    'ops/resize.cpp',
    'plan/planner.cpp',
    'plan/view.cpp',
    'self_check.cpp',
    dependencies: [sdk],
    include_directories: cpu_includes,
    gnu_symbol_visibility: 'inlineshidden',
  ),
)
