// `matmul` and `quantized_matmul` on the blocked GEMM. `compact/` takes some matmuls from it.
#pragma once

#include "cpu/plan/compiler.hpp"

namespace hexrun::cpu {

Operation compile_matmul(Compiler& compiler, Node node);

}  // namespace hexrun::cpu
