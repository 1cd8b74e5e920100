# The proxy is a plugin like any other. Its worker is a host, made of the core's own classes.
isolation_wire = declare_dependency(
  include_directories: '.',
  link_with: static_library(
    'wire',
    'wire/channel.cpp',
    dependencies: sdk,
    gnu_symbol_visibility: 'inlineshidden',
  ),
)

plugins += {
  'proxy-process': {
    'sources': files(
      'proxy/device.cpp',
      'proxy/graph_writer.cpp',
      'proxy/instance.cpp',
      'proxy/plugin.cpp',
      'proxy/process.cpp',
      'proxy/program.cpp',
      'proxy/services.cpp',
      'proxy/worker.cpp',
    ),
    'dependencies': [isolation_wire, threads, dependency('dl')],
  },
}

worker = {
  'sources': files(
    'worker/backend_host.cpp',
    'worker/graph_reader.cpp',
    'worker/host_link.cpp',
    'worker/lane_call.cpp',
    'worker/main.cpp',
  ),
  'dependencies': [isolation_wire, core_internals],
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
