project('fp16', 'cpp', version: '0.0.20200514', license: 'MIT')

fp16_dep = declare_dependency(
  include_directories: include_directories('include', is_system: true),
)
