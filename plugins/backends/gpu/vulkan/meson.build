glslc = find_program('glslc', required: get_option('vulkan'))
if glslc.found() and meson.get_compiler('cpp').has_header('vulkan/vulkan.h', required: get_option('vulkan'))
  vulkan_kernels = custom_target(
    input: 'dialect.glsl',
    output: 'kernels.cpp',
    depend_files: gpu_kernel_files,
    command: gpu_kernel_builder + ['hexrun::vulkan', gpu_kernel_folder, '@INPUT@', glslc] + [
      '-fshader-stage=compute', '-std=450', '--target-env=vulkan1.1', '-O', '-Werror', '-o', '-',
    ],
  )
  plugins += {
    'backend-vulkan': {
      'sources': files('adapters.cpp', 'api.cpp', 'engine.cpp', 'plugin.cpp', 'recording.cpp') + [vulkan_kernels],
      'dependencies': [gpu],
    },
  }
endif
