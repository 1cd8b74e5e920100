// A borrowed tensor in C++, and the one checked way from extents to a size.
#pragma once

#include <algorithm>
#include <vector>

#include "hexrun/dtype.hpp"

namespace hexrun {

using Shape = std::vector<int64_t>;
using Dims = std::span<const int64_t>;

/// No tensor is larger, even counting an empty axis as 1, so that no stride or offset overflows.
inline constexpr int64_t kMaxElements = int64_t{1} << 48;

constexpr bool is_known(int64_t extent) { return extent != HXR_UNKNOWN; }

inline bool all_known(Dims dims) { return std::ranges::all_of(dims, is_known); }

constexpr bool may_equal(int64_t a, int64_t b) { return a == b || !is_known(a) || !is_known(b); }

inline bool may_match(Dims a, Dims b) { return std::ranges::equal(a, b, may_equal); }

/// HXR_UNKNOWN if any extent is. Throws if one is negative, or if there are too many.
inline int64_t count_elements(Dims dims) {
  int64_t bound = 1;
  bool known = true;
  bool empty = false;
  for (const int64_t extent : dims) {
    require(extent >= 0 || !is_known(extent), "the shape ", dims, " has a negative extent");
    const bool overflows = __builtin_mul_overflow(bound, std::max<int64_t>(extent, 1), &bound);
    require(!overflows && bound <= kMaxElements, "the shape ", dims, " has too many elements");
    known = known && is_known(extent);
    empty = empty || extent == 0;
  }
  if (!known) {
    return HXR_UNKNOWN;
  }
  return empty ? 0 : bound;
}

inline size_t count_bytes(hxr_dtype dtype, Dims dims) {
  const int64_t count = count_elements(dims);
  require(is_known(count), "the shape ", dims, " has an unknown extent");
  return static_cast<size_t>(count) * size_of(dtype);
}

/// Owns nothing: the extents and the elements must outlive it.
class TensorView : public hxr_tensor {
 public:
  TensorView() : hxr_tensor{sizeof(hxr_tensor), HXR_NO_DTYPE, HXR_UNKNOWN_RANK, nullptr, nullptr} {}

  /// A later host's tensor is longer than this copy, which must not claim to be.
  TensorView(const hxr_tensor& tensor) : hxr_tensor(tensor) { struct_size = sizeof(hxr_tensor); }

  TensorView(hxr_dtype type, Dims extents, const void* elements = nullptr)
      : hxr_tensor{sizeof(hxr_tensor), type, static_cast<int32_t>(extents.size()), extents.data(),
                   const_cast<void*>(elements)} {}

  Dims shape() const { return {dims, static_cast<size_t>(std::max(rank, 0))}; }
  Dims packed_lod() const { return {lod, lod_size}; }

  /// The same tensor, with offsets from `pack_lod`, which it borrows.
  TensorView with_lod(Dims packed) const {
    TensorView ragged = *this;
    ragged.lod = packed.data();
    ragged.lod_size = packed.size();
    return ragged;
  }

  Shape copy_shape() const { return {shape().begin(), shape().end()}; }
  bool has_rank() const { return rank >= 0; }
  bool has_shape() const { return has_rank() && all_known(shape()); }
  int64_t size() const { return has_rank() ? count_elements(shape()) : HXR_UNKNOWN; }
  size_t bytes() const { return count_bytes(dtype, shape()); }
  bool has_elements() const { return data != nullptr || size() == 0; }

  template <class T>
  std::span<T> elements() const {
    if (dtype != dtype_of<std::remove_const_t<T>>()) {
      fail(HXR_ERROR_INVALID, "expected a tensor of ", name_of(dtype_of<std::remove_const_t<T>>()),
           ", but found one of ", name_of(dtype));
    }
    return {static_cast<T*>(data), bytes() / sizeof(T)};
  }

  /// The elements of a tensor of any arithmetic type, converted.
  template <class T>
  std::vector<T> to_vector() const {
    return visit_dtype(dtype, [&]<class Source>(Source) {
      const auto source = elements<const Source>();
      if constexpr (std::is_floating_point_v<Source> && std::is_integral_v<T>) {
        std::vector<T> whole(source.size());
        std::transform(source.begin(), source.end(), whole.begin(), convert<T, Source>);
        return whole;
      } else {
        return std::vector<T>(source.begin(), source.end());
      }
    });
  }
};

/// Writes "f32[1,3,?,?]", or "f32[...]" if the rank is unknown.
inline void append_text(std::string& out, const TensorView& tensor) {
  out += text(name_of(tensor.dtype), tensor.has_rank() ? text(tensor.shape()) : "[...]");
}

}  // namespace hexrun
