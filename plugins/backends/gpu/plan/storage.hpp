// How the device stores each element type. Booleans are floats there.
#pragma once

#include "gpu/plan/params.hpp"
#include "hexrun/dtype.hpp"

namespace hexrun::gpu {

constexpr bool is_stored_as_float(hxr_dtype dtype) { return dtype == HXR_F32 || dtype == HXR_BOOL; }
constexpr bool is_index(hxr_dtype dtype) { return dtype == HXR_I32 || dtype == HXR_I64; }

constexpr int storage_of(hxr_dtype dtype, bool halves = false) {
  if (is_index(dtype)) {
    return dtype == HXR_I64 ? STORED_I64 : STORED_I32;
  }
  return halves ? STORED_F16 : STORED_F32;
}

constexpr size_t bytes_of_element(int storage) {
  return storage == STORED_I64 ? 8 : (storage == STORED_F16 ? 2 : 4);
}

}  // namespace hexrun::gpu
