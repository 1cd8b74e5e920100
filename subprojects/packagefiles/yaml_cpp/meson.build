project('yaml_cpp', 'cpp', version: '0.7.0', license: 'MIT')

sources = run_command('sh', '-c', 'echo src/*.cpp', check: true).stdout().split()
yaml_cpp_dep = declare_dependency(
  include_directories: include_directories('include', is_system: true),
  link_with: static_library('yaml-cpp', sources, include_directories: 'include'),
)
