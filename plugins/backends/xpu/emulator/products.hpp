// The emulator's convolutions and dense layers, on the CPU backend's micro-kernels.
#pragma once

#include "cpu/public/int16_gemm.hpp"
#include "xpu/engine.hpp"

namespace hexrun::xpu {

void emulate_convolution(const cpu::Int16Gemm& gemm, const Convolution& shape,
                         const Product& product);

void emulate_dense(const cpu::Int16Gemm& gemm, const Dense& shape, const Product& product);

}  // namespace hexrun::xpu
