project('nlohmann_json', 'cpp', version: '3.11.2', license: 'MIT')

nlohmann_json_dep = declare_dependency(
  include_directories: include_directories('include', is_system: true),
)
