// Copies between two views of one shape and any type: the work of every change of layout.
#pragma once

#include "cpu/runtime/kernel_table.hpp"
#include "cpu/runtime/work.hpp"

namespace hexrun::cpu {

RowWorkPointer copy_work(const Kernels& kernels, hxr_dtype dtype, const View& source,
                         const View& target);

}  // namespace hexrun::cpu
