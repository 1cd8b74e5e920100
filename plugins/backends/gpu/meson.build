# The planner and the kernels that Vulkan and OpenCL share.
gpu_includes = include_directories('..')
gpu = declare_dependency(
  include_directories: gpu_includes,
  dependencies: dependency('dl'),
  link_with: static_library(
    'gpu',
    'runtime/device.cpp',
    'runtime/engine.cpp',
    'runtime/instance.cpp',
    'ops/conv.cpp',
    'ops/elementwise.cpp',
    'ops/gather.cpp',
    'ops/row_reduction.cpp',
    'ops/matmul.cpp',
    'ops/movement.cpp',
    'ops/operators.cpp',
    'ops/gemm.cpp',
    'ops/reduce.cpp',
    'ops/resample.cpp',
    'ops/fusion.cpp',
    'plan/planner.cpp',
    'plan/shader_args.cpp',
    'runtime/program.cpp',
    'runtime/device_tensor.cpp',
    'plan/weights.cpp',
    'runtime/workspaces.cpp',
    dependencies: [plugin_common],
    include_directories: gpu_includes,
    gnu_symbol_visibility: 'inlineshidden',
  ),
)

gpu_kernel_files = files(
  'shaders/post_ops.glsl',
  'shaders/check_indices.glsl',
  'shaders/copy_integers.glsl',
  'shaders/math.glsl',
  'shaders/gather.glsl',
  'shaders/row_reduction.glsl',
  'shaders/map.glsl',
  'shaders/normalize.glsl',
  'shaders/tensors.glsl',
  'shaders/product.glsl',
  'shaders/reduce.glsl',
  'shaders/resample.glsl',
  'shaders/params.h',
  'shaders/window.glsl',
)
gpu_kernel_builder = [find_program('python3'), files('shaders/embed_shaders.py'), '@OUTPUT@']
gpu_kernel_folder = meson.current_source_dir() / 'shaders'

subdir('opencl')
subdir('vulkan')
