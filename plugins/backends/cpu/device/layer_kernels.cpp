// Compiles the micro-kernels of windows, attention, norms and the fast GEMM, once for each
// instruction set.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/device/layer_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/attention/kernels-inl.hpp"
#include "cpu/depthwise/depthwise-inl.hpp"
#include "cpu/gemm/fast_kernels-inl.hpp"
#include "cpu/normalization/kernels-inl.hpp"
#include "cpu/quantization/kernels-inl.hpp"
#include "cpu/winograd/kernels-inl.hpp"
