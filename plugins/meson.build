# `common/` holds headers that only our own plugins share. It is not installed.
plugin_common = declare_dependency(include_directories: '.', dependencies: sdk_internal)
outlier_rule = files('common/outlier_rule.cpp')

subdir('formats/onnx')
subdir('formats/paddle')
subdir('opsets/base')
subdir('opsets/microsoft')
subdir('opsets/onnx')
subdir('opsets/paddle')
subdir('opsets/vision')
subdir('backends/ref')
subdir('backends/cpu')
subdir('backends/fpga')
subdir('backends/gpu')
# Its emulator computes with the CPU backend's micro-kernels.
if is_variable('cpu_kernels')
  subdir('backends/xpu')
endif

# A plugin exports its entry point alone, and needs no symbol from the host.
plugin_link_args = [
  '-Wl,--gc-sections',
  '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
]
if get_option('b_lundef')
  plugin_link_args += '-Wl,--no-undefined'
endif
foreach name, plugin : plugins
  products += shared_module(
    name,
    plugin['sources'],
    name_prefix: '',
    cpp_args: plugin.get('cpp_args', []),
    override_options: plugin.get('override_options', []),
    dependencies: [plugin_common] + plugin.get('dependencies', []),
    gnu_symbol_visibility: 'inlineshidden',
    link_args: plugin_link_args,
    link_depends: 'exports.map',
    install: true,
    install_dir: plugin_folder,
  )
endforeach

# The proxy finds it beside itself.
products += executable(
  'hexrun-worker',
  kwargs: worker,
  link_args: is_wheel ? ['-Wl,-rpath,$ORIGIN/..'] : [],
  install: true,
  install_dir: plugin_folder,
  install_rpath: '$ORIGIN/..',
)
