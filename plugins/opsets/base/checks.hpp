// What the families' `infer` functions share: checks of types and axes, on partial shapes.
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

/// The indices have the whole's rank, and but for the axis no larger extent.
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

/// NumPy's rule. Throws if the shapes do not fit each other.
Shape broadcast(Dims a, Dims b);

/// Throws unless `operand` can be broadcast to `whole` without making it larger.
void require_spreads(const TensorView& operand, const TensorView& whole);

/// Base operators count axes from 0 only.
size_t axis_of(Node node, int64_t rank);

/// For each axis, whether the attribute `axes` lists it. None may be there twice.
std::vector<bool> axes_of(Node node, int64_t rank);

/// A `cost` that has only a remark: the operator's name, as "LeakyRelu".
Cost named_cost(Node node, Inputs inputs, const TensorView& output);

}  // namespace hexrun::base
