// The rows that say which `base` operators the backend takes, and how it compiles each. A subject
// lists its rows at the end of its own file, and `device/device.cpp` joins the lists. If an
// operator has several rows, a node goes to the first that takes it.
#pragma once

#include "cpu/plan/compiler.hpp"

namespace hexrun::cpu {

using base::OpKind;

inline constexpr hxr_dtype kAnyType = HXR_NO_DTYPE;

struct OperatorRow {
  OpKind op;
  Operation (*compile)(Compiler&, Node);

  /// Throws, with the reason, to decline a node. It may be null.
  std::function<void(Node)> check;

  /// The type of output that the row takes, or `kAnyType`.
  hxr_dtype dtype = HXR_F32;
};

using OperatorRows = std::vector<OperatorRow>;

OperatorRows attention_operators();
OperatorRows cached_attention_operators();
OperatorRows compact_operators();
OperatorRows convolution_operators(const Kernels& kernels);
OperatorRows double_operators();
OperatorRows elementwise_operators(const Kernels& kernels);
OperatorRows fourier_operators();
OperatorRows gather_operators();
OperatorRows matmul_operators();
OperatorRows non_zero_operators(const Kernels& kernels);
OperatorRows normalization_operators();
OperatorRows pad_operators();
OperatorRows pooling_operators();
OperatorRows quantization_operators();
OperatorRows recurrent_operators();
OperatorRows reduction_operators(const Kernels& kernels);
OperatorRows resize_operators();
OperatorRows sampling_operators();
OperatorRows scatter_operators();
OperatorRows search_operators(const Kernels& kernels);
OperatorRows view_operators();

}  // namespace hexrun::cpu
