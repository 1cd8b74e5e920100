plugins += {
  'format-onnx': {
    'sources': files(
      'control_flow.cpp',
      'elements.cpp',
      'functions.cpp',
      'import.cpp',
      'messages.cpp',
      'narrow_integers.cpp',
      'node_order.cpp',
      'plugin.cpp',
      'sparse.cpp',
    ),
    'override_options': unity,
    'dependencies': [protozero],
  },
}
