# The command's folder builds these, since it looks for the server beside itself.
server_sources = files('http.cpp', 'protocol.cpp', 'routes.cpp', 'serve.cpp')
server_libraries = []
foreach name : ['libmicrohttpd', 'prometheus-cpp-core', 'zlib']
  server_libraries += dependency(name, required: get_option('server'), disabler: true, include_type: 'system')
endforeach
