// The structs and constants that the host shares with the shaders, for C++.
#pragma once

#include <cstdint>

namespace hexrun::gpu {

#define STRUCT(name) struct name
#include "gpu/shaders/attention.h"
#include "gpu/shaders/cached_attention.h"
#include "gpu/shaders/gather.h"
#include "gpu/shaders/gemm.h"
#include "gpu/shaders/linear.h"
#include "gpu/shaders/lines.h"
#include "gpu/shaders/params.h"
#include "gpu/shaders/post_ops.h"
#include "gpu/shaders/recurrent.h"
#include "gpu/shaders/resample.h"
#include "gpu/shaders/row_reduction.h"
#include "gpu/shaders/sort.h"
#include "gpu/shaders/window.h"
#include "gpu/shaders/winograd.h"
#undef STRUCT

static_assert(sizeof(Launch) % 16 == 0, "std140 pads each struct to 16 bytes, and C++ does not");

/// A value of 0 counts as 1, so that an empty axis divides nothing by zero.
constexpr Divisor divisor_of(int64_t value) {
  const uint64_t divisor = value > 0 ? value : 1;
  int shift = 0;
  while ((uint64_t{1} << shift) < divisor) {
    ++shift;
  }
  const uint64_t multiplier = (((uint64_t{1} << shift) - divisor) << 32) / divisor + 1;
  return {static_cast<int>(divisor), static_cast<int>(multiplier), shift};
}

}  // namespace hexrun::gpu
