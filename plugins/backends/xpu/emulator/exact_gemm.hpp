// The emulator's convolutions and matmuls, whose sums of int16 products are exact.
#pragma once

#include "cpu/public/int16_gemm.hpp"
#include "xpu/engine.hpp"

namespace hexrun::xpu {

void emulate_conv(const cpu::Int16Gemm& gemm, const ConvShape& shape, const GemmOperands& operands);

void emulate_matmul(const cpu::Int16Gemm& gemm, const GemmShape& shape,
                    const GemmOperands& operands);

}  // namespace hexrun::xpu
