subdir('common')
subdir('deploy')
subdir('serve')
subdir('hexrun')
if python.found() and pybind11.found()
  subdir('python/hexrun')
endif
