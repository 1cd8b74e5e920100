// How device memory holds each element type, as one of the STORAGE_* constants of the shaders.
#pragma once

#include "gpu/plan/params.hpp"
#include "hexrun/dtype.hpp"

namespace hexrun::gpu {

/// A boolean is stored as the float 0 or 1, so that the post-ops work on it too.
constexpr bool is_stored_as_float(hxr_dtype dtype) { return dtype == HXR_F32 || dtype == HXR_BOOL; }

constexpr bool is_index_type(hxr_dtype dtype) { return dtype == HXR_I32 || dtype == HXR_I64; }

constexpr int storage_of(hxr_dtype dtype, bool as_fp16 = false) {
  if (is_index_type(dtype)) {
    return dtype == HXR_I64 ? STORAGE_I64 : STORAGE_I32;
  }
  return as_fp16 ? STORAGE_F16 : STORAGE_F32;
}

constexpr size_t element_bytes(int storage) {
  return storage == STORAGE_I64 ? 8 : (storage == STORAGE_F16 ? 2 : 4);
}

}  // namespace hexrun::gpu
