server_libraries = [deploy]
foreach name : ['libmicrohttpd', 'prometheus-cpp-core', 'zlib']
  server_libraries += dependency(name, required: get_option('server'), disabler: true, include_type: 'system')
endforeach
server_routes = declare_dependency(
  dependencies: server_libraries,
  link_with: static_library(
    'server',
    'http.cpp',
    'protocol.cpp',
    'routes.cpp',
    dependencies: server_libraries,
    gnu_symbol_visibility: 'inlineshidden',
  ),
)

# The command's folder builds it, since the command looks for the server beside itself.
server_sources = files('serve.cpp')
