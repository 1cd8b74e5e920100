// Copies between two views of one shape and any type: the work of every change of layout.
#pragma once

#include "cpu/runtime/kernel_table.hpp"
#include "cpu/runtime/work.hpp"

namespace hexrun::cpu {

/// Copies a small matrix whose elements have that many bytes.
void copy_matrix(const Kernels& kernels, int64_t bytes, Extent extent, StridedOf<void> source,
                 StridedOf<void> target);

RowWorkPointer copy_work(const Kernels& kernels, hxr_dtype dtype, const View& source,
                         const View& target);

}  // namespace hexrun::cpu
