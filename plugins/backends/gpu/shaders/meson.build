# A *.comp file is a shader, and a *.glsl file is a part that several shaders include.
gpu_shader_files = files(
  'activations.glsl',
  'check_indices.comp',
  'copy_integers.comp',
  'elementwise.comp',
  'gather.comp',
  'gemm.comp',
  'gemm_tiles.h',
  'math.glsl',
  'normalize.comp',
  'params.h',
  'post_ops.glsl',
  'reduce.comp',
  'resample.comp',
  'row_reduction.glsl',
  'sliding_window.comp',
  'tensors.glsl',
)

# Each API adds its namespace, its dialect and its compiler to this command.
embed_shaders = [
  find_program('python3'),
  files('embed_shaders.py'),
  '@OUTPUT@',
  files('../../../../sdk/include/hexrun/base/activations.hpp'),
]
