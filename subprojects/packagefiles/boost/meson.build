project('boost', 'cpp', version: '1.74.0', license: 'BSL-1.0')

folders = run_command('sh', '-c', 'echo libs/*/include libs/numeric/*/include', check: true).stdout().split()
headers = include_directories(folders, is_system: true)
sources = run_command('sh', '-c', 'echo libs/program_options/src/*.cpp', check: true).stdout().split()
boost_dep = declare_dependency(
  include_directories: headers,
  link_with: static_library('boost_program_options', sources, include_directories: headers),
)
