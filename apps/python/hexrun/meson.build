sources = files(
  '__init__.py',
  '__main__.py',
  '_native.pyi',
  'awaiting.py',
  'deployment.py',
  'device_tensor.py',
  'errors.py',
  'plugins.py',
  'py.typed',
  'session.py',
  'stream.py',
  'tensors.py',
)
if is_wheel
  python.install_sources(sources, subdir: 'hexrun', pure: false)
endif
native = python.extension_module(
  '_native',
  'native.cpp',
  dependencies: [apps_lib, pybind11, python.dependency(include_type: 'system')],
  link_args: beside_library,
  install: is_wheel,
  subdir: 'hexrun',
)

# With these, the build folder holds a package that Python can import.
package = [native]
foreach source : sources
  package += import('fs').copyfile(source)
endforeach
products += package
alias_target('python-package', package)
