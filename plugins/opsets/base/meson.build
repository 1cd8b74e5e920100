plugins += {
  'opset-base': {
    'sources': files(
      'activations.cpp',
      'binary.cpp',
      'checks.cpp',
      'convolution.cpp',
      'indexing.cpp',
      'matmul.cpp',
      'movement.cpp',
      'plugin.cpp',
      'pooling.cpp',
      'recurrent.cpp',
      'reductions.cpp',
      'resize.cpp',
      'rewrites.cpp',
      'shapes.cpp',
      'taps.cpp',
      'unary.cpp',
    ),
    # A model's integer arithmetic wraps.
    'cpp_args': ['-fwrapv'],
  },
}
