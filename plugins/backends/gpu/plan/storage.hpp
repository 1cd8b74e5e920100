// How device memory holds each element type, as one of the STORAGE_* constants of the shaders.
#pragma once

#include "gpu/plan/params.hpp"
#include "hexrun/dtype.hpp"

namespace hexrun::gpu {

/// A boolean is stored as the float 0 or 1, so that the post-ops work on it too.
constexpr bool is_stored_as_float(hxr_dtype dtype) { return dtype == HXR_F32 || dtype == HXR_BOOL; }

constexpr bool is_byte_type(hxr_dtype dtype) { return dtype == HXR_U8 || dtype == HXR_I8; }

/// A float holds any 8-bit integer exactly, so the shaders load those as floats too.
constexpr bool is_loaded_as_float(hxr_dtype dtype) {
  return is_stored_as_float(dtype) || is_byte_type(dtype);
}

constexpr bool is_index_type(hxr_dtype dtype) { return dtype == HXR_I32 || dtype == HXR_I64; }

constexpr int storage_of(hxr_dtype dtype, bool as_fp16 = false) {
  switch (dtype) {
    case HXR_U8:
      return STORAGE_U8;
    case HXR_I8:
      return STORAGE_I8;
    case HXR_I32:
      return STORAGE_I32;
    case HXR_I64:
      return STORAGE_I64;
    default:
      return as_fp16 ? STORAGE_F16 : STORAGE_F32;
  }
}

constexpr size_t element_bytes(int storage) {
  switch (storage) {
    case STORAGE_U8:
    case STORAGE_I8:
      return 1;
    case STORAGE_F16:
    case STORAGE_BF16:
      return 2;
    case STORAGE_I64:
      return 8;
    default:
      return 4;
  }
}

}  // namespace hexrun::gpu
