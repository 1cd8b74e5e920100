# Debian's packages of single OpenCV modules have no pkg-config file.
compiler = meson.get_compiler('cpp')
multiarch = run_command(compiler.cmd_array(), '-print-multiarch', check: true).stdout().strip()
opencv = declare_dependency(
  compile_args: ['-isystem/usr/include/opencv4', '-isystem/usr/include' / multiarch / 'opencv4'],
  dependencies: [compiler.find_library('opencv_core'), compiler.find_library('opencv_imgproc')],
)

# OpenCV is slow to load, so this is an extra. It has threads of its own, so it stays loaded.
plugins += {
  'opset-vision.extra': {
    'sources': files(
      'boxes.cpp',
      'drawing.cpp',
      'files.cpp',
      'geometry.cpp',
      'maps.cpp',
      'plugin.cpp',
      'scores.cpp',
      'tensors.cpp',
    ),
    # GCC vectorises the loops over pixels only at this level.
    'cpp_args': ['-O3'],
    'dependencies': [
      opencv,
      declare_dependency(link_args: '-Wl,-z,nodelete'),
      dependency('libexif', include_type: 'system'),
      dependency('libpng', include_type: 'system'),
      dependency('libturbojpeg', include_type: 'system'),
    ],
  },
}
