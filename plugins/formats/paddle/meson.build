plugins += {
  'format-paddle': {
    'sources': files(
      'control_flow.cpp',
      'import.cpp',
      'lod_rules.cpp',
      'naive_buffer.cpp',
      'nesting.cpp',
      'pir.cpp',
      'pir_spellings.cpp',
      'plugin.cpp',
      'program.cpp',
      'program_desc.cpp',
      'scope.cpp',
      'weights.cpp',
    ),
    'override_options': unity,
    'dependencies': [json, protozero],
  },
}
