server_libraries = [apps_lib, dependency('boost'), threads]
foreach name : ['prometheus-cpp-core', 'zlib']
  server_libraries += dependency(name, required: get_option('server'), disabler: true, include_type: 'system')
endforeach
server_routes = declare_dependency(
  dependencies: server_libraries,
  link_with: static_library(
    'server',
    'connection.cpp',
    'content_coding.cpp',
    'http_server.cpp',
    'listener.cpp',
    'memory_budget.cpp',
    'message.cpp',
    'protocol.cpp',
    'queue.cpp',
    'request_json.cpp',
    'request_parser.cpp',
    'routes.cpp',
    'workers.cpp',
    # Beast 1.74 asserts that an empty chunked body comes in one piece, which a client need not do.
    cpp_args: ['-DBOOST_DISABLE_ASSERTS', '-DBOOST_ASIO_DISABLE_CO_AWAIT'],
    dependencies: server_libraries,
    gnu_symbol_visibility: 'inlineshidden',
    override_options: apps_unity,
  ),
)

# The command's folder builds it, since the command looks for the server beside itself.
server_sources = files('serve.cpp')
