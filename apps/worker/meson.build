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
  'override_options': unity,
  'include_directories': include_directories('..'),
}
