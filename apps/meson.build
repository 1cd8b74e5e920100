# Each target here is one translation unit. Nearly every file uses nlohmann/json, which takes about
# four seconds to parse and instantiate each time that it is compiled. So two files of a target
# cannot use one name, even in unnamed namespaces. Each file must still compile alone.
apps_unity = batch_size > 1 ? ['unity=on', 'unity_size=100'] : []

subdir('lib')
subdir('serve')
subdir('hexrun')
if python.found() and pybind11.found()
  subdir('python/hexrun')
endif
