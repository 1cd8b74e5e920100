plugins += {
  'opset-onnx': {
    'sources': files(
      'dense.cpp',
      'elementwise.cpp',
      'operands.cpp',
      'plugin.cpp',
      'reductions.cpp',
      'resize.cpp',
      'tensors.cpp',
      'windows.cpp',
    ),
  },
}
