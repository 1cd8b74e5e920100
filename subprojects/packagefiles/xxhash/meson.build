project('xxhash', 'cpp', version: '0.8.1', license: 'BSD-2-Clause')

# Hexrun uses its header alone.
xxhash_dep = declare_dependency(
  include_directories: include_directories('.', is_system: true),
)
