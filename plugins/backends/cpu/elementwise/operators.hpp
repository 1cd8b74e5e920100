// The elementwise operators, for another operator that finds it cannot fuse one.
#pragma once

#include "cpu/plan/compiler.hpp"

namespace hexrun::cpu {

/// The node must have an `element_function_of`.
Operation compile_elementwise(Compiler& compiler, Node node);

}  // namespace hexrun::cpu
