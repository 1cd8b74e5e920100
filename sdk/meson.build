sdk = declare_dependency(include_directories: 'include')
