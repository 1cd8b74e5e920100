# The CPU backend. `cpu` is its portable part, and `cpu_kernels` adds this machine's micro-kernels.
highway_headers = dependency('libhwy', include_type: 'system').partial_dependency(
  compile_args: true,
  includes: true,
)
cpuinfo = dependency('libcpuinfo', include_type: 'system')
cpu_includes = include_directories('..')
# `#pragma omp simd` needs no library. No code reads the flags of floating-point exceptions, and
# without the second option GCC vectorises no loop that has a conditional conversion.
simd_loops = ['-fopenmp-simd', '-fno-trapping-math']
if meson.get_compiler('cpp').get_id() == 'clang'
  # Those loops join conditions with & and |, to have no branch. Under a sanitizer they stay scalar.
  simd_loops += ['-Wno-bitwise-instead-of-logical', '-Wno-pass-failed']
endif
shared_kernels = files('device/layer_kernels.cpp', 'device/tensor_kernels.cpp')
cpu = declare_dependency(
  dependencies: [plugin_common, cpuinfo],
  include_directories: cpu_includes,
  link_with: static_library(
    'cpu',
    'attention/attention.cpp',
    'attention/cache.cpp',
    'attention/cached_attention.cpp',
    'attention/flash.cpp',
    'attention/packed.cpp',
    'attention/visibility.cpp',
    'compact/operators.cpp',
    'compact/projections.cpp',
    'compact/weights.cpp',
    'conv/convolution.cpp',
    'conv/filter.cpp',
    'conv/narrow_groups.cpp',
    'conv/plain_convolution.cpp',
    'conv/transposed_convolution.cpp',
    'conv/volume.cpp',
    'copy/copy.cpp',
    'depthwise/sliding_window.cpp',
    'device/decoder_trials.cpp',
    'device/blob.cpp',
    'device/device.cpp',
    'device/instruction_set.cpp',
    'device/self_check.cpp',
    'device/tensor_trials.cpp',
    'device/topology.cpp',
    'device/trials.cpp',
    'device/tuned_kernel.cpp',
    'doubles/matmul_f64.cpp',
    'elementwise/functions.cpp',
    'elementwise/operators.cpp',
    'elementwise/program.cpp',
    'fourier/fourier.cpp',
    'gemm/balance.cpp',
    'gemm/blocking.cpp',
    'gemm/conversion.cpp',
    'gemm/epilogue.cpp',
    'gemm/fast_gemm.cpp',
    'gemm/gemm.cpp',
    'gemm/indirection.cpp',
    'gemm/matmul.cpp',
    'gemm/packing.cpp',
    'gemm/quantized_weights.cpp',
    'gemm/run.cpp',
    'gemm/split_k.cpp',
    'movement/gather.cpp',
    'movement/non_zero.cpp',
    'movement/pad.cpp',
    'movement/scatter.cpp',
    'movement/views.cpp',
    'normalization/normalization.cpp',
  'plan/compiler.cpp',
    'plan/depth_first.cpp',
    'plan/line_buffers.cpp',
    'plan/planner.cpp',
    'pooling/arg_max_pool.cpp',
    'pooling/pooling.cpp',
    'public/int16_gemm.cpp',
    'quantization/patterns.cpp',
    'quantization/quantize.cpp',
    'recurrent/recurrent.cpp',
    'reduction/reduction.cpp',
    'reduction/search.cpp',
    'reduction/slabs.cpp',
    'runtime/cancellation.cpp',
    'sampling/resize.cpp',
    'sampling/sampling.cpp',
    'winograd/cost_model.cpp',
    'winograd/outlier_guard.cpp',
    'winograd/weights.cpp',
    'winograd/winograd.cpp',
    outlier_rule,
    dependencies: [plugin_common, cpuinfo],
    include_directories: cpu_includes,
    cpp_args: simd_loops,
    gnu_symbol_visibility: 'inlineshidden',
    override_options: unity,
  ),
)

subdir('arch/arm')
if host_machine.cpu_family() == 'x86_64'
  subdir('arch/x86')
endif
