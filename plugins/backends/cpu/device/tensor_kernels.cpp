// Compiles the micro-kernels of elementwise functions, reductions and signals, once for each
// instruction set.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/device/tensor_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/doubles/kernels-inl.hpp"
#include "cpu/elementwise/kernels-inl.hpp"
#include "cpu/fourier/kernels-inl.hpp"
#include "cpu/reduction/kernels-inl.hpp"
#include "cpu/sampling/kernels-inl.hpp"
