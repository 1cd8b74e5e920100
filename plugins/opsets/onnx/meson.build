plugins += {
  'opset-onnx': {
    'sources': files(
      'activations.cpp',
      'dense.cpp',
      'elementwise.cpp',
      'indexing.cpp',
      'microsoft.cpp',
      'normalization.cpp',
      'operands.cpp',
      'patterns.cpp',
      'plugin.cpp',
      'quantization.cpp',
      'recurrent.cpp',
      'reductions.cpp',
      'resize.cpp',
      'suppression.cpp',
      'tensors.cpp',
      'windows.cpp',
    ),
  },
}
