// Checks of types, shapes and axes that the `infer` functions share. They accept partial shapes,
// and throw only if what is known is wrong.
#pragma once

#include "families.hpp"

namespace hexrun::base {

/// The element types that an operator is defined on.
enum class Kind : uint8_t { kAny, kNumber, kFloat, kBool, kInteger };

template <Kind K, class T>
inline constexpr bool kIsOfKind =
    K == Kind::kAny || (K == Kind::kBool && std::is_same_v<T, bool>) ||
    (std::is_floating_point_v<T>
         ? K == Kind::kFloat || K == Kind::kNumber
         : !std::is_same_v<T, bool> && (K == Kind::kInteger || K == Kind::kNumber));

void require_kind(const TensorView& tensor, Kind kind);
void require_same_dtype(const TensorView& a, const TensorView& b);
void require_indices(const TensorView& indices);

/// Throws unless `indices` has the rank of `whole` and, except along `axis`, no larger dimension.
void require_along_axis(const TensorView& indices, const TensorView& whole, size_t axis);

/// Calls `kernel` with a zero of the C++ type of `dtype`, which `infer` has found to be of kind K.
template <Kind K, class Kernel>
void dispatch(hxr_dtype dtype, const Kernel& kernel) {
  visit_dtype(dtype, [&]<class T>(T zero) {
    if constexpr (kIsOfKind<K, T>) {
      kernel(zero);
    }
  });
}

/// `infer` for an operator whose output has its one input's type.
template <Kind K>
Types same_type(Node /*node*/, Inputs inputs) {
  require_kind(inputs[0], K);
  return {inputs[0]};
}

/// Returns the shape that NumPy's broadcasting gives. Throws if the shapes are incompatible.
Shape broadcast(Dims a, Dims b);

/// Returns the attribute `axis`, after checking its range. In `base`, no axis is negative.
size_t axis_of(Node node, int64_t rank);

/// Returns, for each axis, whether the attribute `axes` lists it. Throws if one is listed twice.
std::vector<bool> axes_of(Node node, int64_t rank);

/// A `cost` that has only a remark: the operator's name, as "LeakyRelu".
Cost named_cost(Node node, Inputs inputs, const TensorView& output);

}  // namespace hexrun::base
