plugins += {
  'opset-microsoft': {
    'sources': files(
      'block_weights.cpp',
      'group_query_attention.cpp',
      'heads.cpp',
      'normalization.cpp',
      'operands.cpp',
      'plugin.cpp',
      'qlinear.cpp',
      'token_extents.cpp',
    ),
    'override_options': unity,
  },
}
