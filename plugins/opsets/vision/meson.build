compiler = meson.get_compiler('cpp')
vision_libraries = []
foreach name : ['opencv_core', 'opencv_imgproc']
  vision_libraries += compiler.find_library(name, required: get_option('vision'))
endforeach
foreach name : ['libexif', 'libpng', 'libjpeg', 'libtiff-4', 'libwebp', 'libwebpdemux']
  vision_libraries += dependency(name, required: get_option('vision'), include_type: 'system')
endforeach
foreach library : vision_libraries
  if not library.found()
    subdir_done()
  endif
endforeach

# Debian's packages of single OpenCV modules have no pkg-config file.
multiarch = host_machine.cpu_family() + '-linux-gnu'
opencv_headers = declare_dependency(
  compile_args: ['-isystem/usr/include/opencv4', '-isystem/usr/include' / multiarch / 'opencv4'],
  include_directories: '.',
)

# OpenCV is slow to load, so this is an extra.
plugins += {
  'opset-vision.extra': {
    'sources': files(
      'boxes.cpp',
      'classes.cpp',
      'ctc.cpp',
      'decode_and_encode.cpp',
      'drawing.cpp',
      'formats/bmp.cpp',
      'formats/canvas.cpp',
      'formats/jpeg.cpp',
      'formats/png.cpp',
      'formats/tiff.cpp',
      'formats/webp.cpp',
      'mask.cpp',
      'normalize.cpp',
      'plugin.cpp',
      'resampling.cpp',
      'resize_and_crop.cpp',
      'text_regions.cpp',
    ),
    'override_options': unity,
    # GCC vectorises the loops over pixels only at this level.
    'cpp_args': ['-O3'],
    'dependencies': [opencv_headers] + vision_libraries,
  },
}
