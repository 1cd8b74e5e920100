project('highway', 'cpp', version: '1.0.3', license: 'Apache-2.0')

# Hexrun uses its headers alone.
highway_dep = declare_dependency(
  include_directories: include_directories('.', is_system: true),
)
