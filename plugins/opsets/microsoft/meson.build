plugins += {
  'opset-microsoft': {
    'sources': files(
      'attention.cpp',
      'block_gather.cpp',
      'block_matmul.cpp',
      'dynamic_quantization.cpp',
      'experts.cpp',
      'fused.cpp',
      'group_query_attention.cpp',
      'heads.cpp',
      'hybrid_layers.cpp',
      'normalization.cpp',
      'operands.cpp',
      'plugin.cpp',
      'qlinear.cpp',
      'rotary.cpp',
      'token_extents.cpp',
    ),
    'override_options': unity,
  },
}
