compiler = meson.get_compiler('cpp')
if compiler.has_header('CL/cl.h', required: get_option('opencl'))
  # Only the preprocessor runs here. The driver compiles what it leaves.
  opencl_kernels = custom_target(
    input: 'dialect.cl',
    output: 'kernels.cpp',
    depend_files: gpu_kernel_files,
    command: gpu_kernel_builder + ['hexrun::opencl', gpu_kernel_folder, '@INPUT@']
    + compiler.cmd_array() + ['-E', '-P', '-undef', '-nostdinc', '-x', 'c'],
  )
  plugins += {
    'backend-opencl': {
      'sources': files('adapters.cpp', 'api.cpp', 'engine.cpp', 'plugin.cpp', 'recording.cpp') + [opencl_kernels],
      'dependencies': [gpu],
    },
  }
endif
