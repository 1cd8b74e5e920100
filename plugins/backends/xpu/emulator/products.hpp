// The emulator's convolutions and dense layers, on the CPU backend's micro-kernels.
#pragma once

#include "cpu/kernels.hpp"
#include "xpu/engine.hpp"

namespace hexrun::xpu {

void emulate_convolution(const cpu::Kernels& kernels, const Convolution& shape,
                         const Product& product);

void emulate_dense(const cpu::Kernels& kernels, const Dense& shape, const Product& product);

}  // namespace hexrun::xpu
