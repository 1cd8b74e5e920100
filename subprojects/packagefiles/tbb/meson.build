project('tbb', 'cpp', version: '2021.8.0', license: 'Apache-2.0')

# These flags are what oneTBB's own build gives GCC.
flags = ['-D__TBB_BUILD', '-flifetime-dse=1']
if host_machine.cpu_family() == 'x86_64'
  flags += ['-mrtm', '-mwaitpkg']
endif

# It is shared, so that a process has one pool of threads.
tbb_dep = declare_dependency(
  include_directories: include_directories('include', is_system: true),
  link_with: shared_library(
    'tbb',
    run_command('sh', '-c', 'echo src/tbb/*.cpp', check: true).stdout().split(),
    cpp_args: flags,
    dependencies: [dependency('dl'), dependency('threads')],
    include_directories: 'include',
    soversion: '12',
    install: true,
  ),
)
