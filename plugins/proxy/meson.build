# The proxy runs a backend in another process, `apps/worker`, which shares its wire protocol.
proxy_wire = declare_dependency(
  include_directories: '..',
  link_with: static_library(
    'wire',
    'wire/channel.cpp',
    dependencies: sdk,
    include_directories: '..',
    gnu_symbol_visibility: 'inlineshidden',
  ),
)

plugins += {
  'proxy-process': {
    'sources': files(
      'device.cpp',
      'graph_writer.cpp',
      'instance.cpp',
      'plugin.cpp',
      'process.cpp',
      'program.cpp',
      'services.cpp',
      'worker.cpp',
    ),
    'dependencies': [proxy_wire, threads, boost_dll],
    'override_options': unity,
  },
}
