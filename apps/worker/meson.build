# The process in which an isolated backend runs. `plugins/` builds it, beside the proxy.
worker = {
  'sources': files(
    'backend_host.cpp',
    'graph_reader.cpp',
    'host_link.cpp',
    'lane_call.cpp',
    'main.cpp',
  ),
  'dependencies': [proxy_wire, core_internals],
  'include_directories': include_directories('..'),
  'objects': [
    core_objects,
    libhexrun.extract_objects(
      'compile/control_ops.cpp',
      'model/mapped_file.cpp',
      'plugins/backend.cpp',
      'plugins/elf_check.cpp',
      'plugins/library.cpp',
      'plugins/registry.cpp',
    ),
  ],
}
