// Compares outputs with the tensors that the user gives, or with those of `ref`.
#pragma once

#include "options.hpp"
#include "text/display.hpp"

namespace hexrun::cli {

/// A row for each --expect. A float matches if it is within `atol + rtol * |expected|`, with NaN
/// and the infinities in the same places. Other types must be equal.
Json compare_outputs(const std::vector<Port>& outputs, const Runtime& runtime,
                     const Options& options);

/// How near to `ref`'s a device's results must be.
struct Standard {
  /// `placement` is that of a report on the session.
  Standard(const Options& options, const Json& placement);

  bool is_by_norm;  ///< Some device computes at a lower precision than fp32.
  double tolerance;
};

/// Empty if a device's tensor agrees with `ref`'s. In fp32 each error is within the tolerance times
/// the value plus the values' typical size. At a lower precision, the errors' norm is within the
/// tolerance times the values'. That size is taken to be `least_size` or more.
std::string divergence(const TensorView& got, const TensorView& wanted, Standard standard,
                       double least_size = 0);

}  // namespace hexrun::cli
