# What an installation has besides programs: the SDK, the files that find it, and the manual.
install_subdir('../include/hexrun', install_dir: get_option('includedir'))
install_subdir('../templates', install_dir: get_option('datadir') / 'hexrun')
install_subdir('../../schemas', install_dir: get_option('datadir') / 'hexrun')
manual_folder = get_option('datadir') / 'doc' / 'hexrun'
install_subdir('../../docs', install_dir: manual_folder)
install_data('../../README.md', '../../LICENSE', install_dir: manual_folder)

pkgconfig = import('pkgconfig')
pkgconfig.generate(
  name: 'hexrun-plugin',
  description: 'The headers for a plugin of Hexrun, which links nothing',
  install_dir: library_folder / 'pkgconfig',
  variables: ['plugindir=${prefix}' / plugin_folder, 'abi_version=' + abi_version],
)
pkgconfig.generate(
  name: 'hexrun',
  description: 'Runs ONNX and PaddlePaddle models on unlike hardware',
  libraries: ['-L${libdir}', '-lhexrun'],
)

foreach name : ['HexrunConfig.cmake', 'HexrunConfigVersion.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    format: 'cmake@',
    configuration: {
      'ABI_MAJOR': abi_major,
      'INCLUDEDIR': get_option('includedir'),
      'LIBDIR_TO_PREFIX': to_prefix['libdir'],
      'VERSION': meson.project_version(),
    },
    install_dir: library_folder / 'cmake' / 'Hexrun',
  )
endforeach
