plugins += {
  'format-onnx': {
    'sources': files('elements.cpp', 'import.cpp', 'messages.cpp', 'node_order.cpp', 'plugin.cpp'),
    'dependencies': [protozero],
  },
}
