// Copies between two views of one shape: the work of every change of layout.
#pragma once

#include "cpu/plan/planner.hpp"

namespace hexrun::cpu {

RowPassPointer copy_pass(const Kernels& kernels, hxr_dtype dtype, const View& source,
                         const View& target);

}  // namespace hexrun::cpu
