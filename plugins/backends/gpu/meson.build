# The planner and the kernels that Vulkan and OpenCL share.
gpu_includes = include_directories('..')
gpu = declare_dependency(
  include_directories: gpu_includes,
  dependencies: dependency('dl'),
  link_with: static_library(
    'gpu',
    'device.cpp',
    'engine.cpp',
    'instance.cpp',
    'ops/convolution.cpp',
    'ops/elementwise.cpp',
    'ops/gather.cpp',
    'ops/lines.cpp',
    'ops/matmul.cpp',
    'ops/movement.cpp',
    'ops/operators.cpp',
    'ops/products.cpp',
    'ops/reductions.cpp',
    'ops/resampling.cpp',
    'plan/fusion.cpp',
    'plan/planner.cpp',
    'plan/work.cpp',
    'program.cpp',
    'resident.cpp',
    'weights.cpp',
    'workspaces.cpp',
    dependencies: [plugin_common],
    include_directories: gpu_includes,
    gnu_symbol_visibility: 'inlineshidden',
  ),
)

gpu_kernel_files = files(
  'kernels/chain.glsl',
  'kernels/check_indices.glsl',
  'kernels/copy_integers.glsl',
  'kernels/functions.glsl',
  'kernels/gather.glsl',
  'kernels/lanes.glsl',
  'kernels/map.glsl',
  'kernels/normalize.glsl',
  'kernels/operands.glsl',
  'kernels/product.glsl',
  'kernels/reduce.glsl',
  'kernels/resample.glsl',
  'kernels/task.h',
  'kernels/window.glsl',
)
gpu_kernel_builder = [find_program('python3'), files('../../../tools/gpu_kernels.py'), '@OUTPUT@']
gpu_kernel_folder = meson.current_source_dir() / 'kernels'
