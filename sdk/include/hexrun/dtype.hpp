// Element types in C++: their names and sizes, and dispatch from a code to a type.
#pragma once

#include <array>
#include <limits>
#include <type_traits>

#include "hexrun/error.hpp"

namespace hexrun {

struct DTypeInfo {
  std::string_view name;
  size_t size;
};

/// Indexed by `hxr_dtype`.
inline constexpr std::array<DTypeInfo, HXR_F64 + 1> kDTypes{{{"?", 0},
                                                             {"bool", 1},
                                                             {"i8", 1},
                                                             {"i16", 2},
                                                             {"i32", 4},
                                                             {"i64", 8},
                                                             {"u8", 1},
                                                             {"u16", 2},
                                                             {"u32", 4},
                                                             {"u64", 8},
                                                             {"f16", 2},
                                                             {"bf16", 2},
                                                             {"f32", 4},
                                                             {"f64", 8}}};

constexpr bool is_dtype(hxr_dtype dtype) { return dtype >= HXR_BOOL && dtype <= HXR_F64; }
constexpr bool is_float(hxr_dtype dtype) { return dtype >= HXR_F16 && dtype <= HXR_F64; }
constexpr std::string_view name_of(hxr_dtype dtype) {
  return kDTypes[is_dtype(dtype) ? dtype : 0].name;
}
constexpr size_t size_of(hxr_dtype dtype) { return kDTypes[is_dtype(dtype) ? dtype : 0].size; }

template <class T>
constexpr hxr_dtype dtype_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return HXR_BOOL;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? HXR_F32 : HXR_F64;
  } else {
    constexpr std::array<int, 9> kStepOfSize{0, 0, 1, 0, 2, 0, 0, 0, 3};
    return (std::is_signed_v<T> ? HXR_I8 : HXR_U8) + kStepOfSize[sizeof(T)];
  }
}

/// Floats become integers by truncation, saturating, with NaN as 0. Integers wrap.
template <class To, class From>
To convert(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                !std::is_same_v<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (__builtin_isnan(value)) {
      return 0;
    }
    if (value >= static_cast<From>(Limits::max())) {
      return Limits::max();
    }
    if (value <= static_cast<From>(Limits::min())) {
      return Limits::min();
    }
  }
  return static_cast<To>(value);
}

/// Calls `visitor` with a zero of the C++ type of `dtype`. The 16-bit floats have none.
template <class Visitor>
decltype(auto) visit_dtype(hxr_dtype dtype, const Visitor& visitor) {
  // clang-format off
  switch (dtype) {
    case HXR_BOOL: return visitor(bool{});
    case HXR_I8:   return visitor(int8_t{});
    case HXR_I16:  return visitor(int16_t{});
    case HXR_I32:  return visitor(int32_t{});
    case HXR_I64:  return visitor(int64_t{});
    case HXR_U8:   return visitor(uint8_t{});
    case HXR_U16:  return visitor(uint16_t{});
    case HXR_U32:  return visitor(uint32_t{});
    case HXR_U64:  return visitor(uint64_t{});
    case HXR_F32:  return visitor(float{});
    case HXR_F64:  return visitor(double{});
    default: fail(HXR_ERROR_UNSUPPORTED, "arithmetic on ", name_of(dtype), " is not implemented");
  }
  // clang-format on
}

}  // namespace hexrun
