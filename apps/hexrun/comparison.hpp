// Compares tensors: an output with what the user expects, or a device's result with `ref`'s.
#pragma once

#include <optional>

#include "hexrun/tensor.hpp"
#include "lib/text/json.hpp"

namespace hexrun::cli {

struct Tolerance {
  double relative;
  double absolute;
};

/// Describes how two tensors differ, or returns an empty text if they match. A float matches if it
/// is within `absolute + relative * |wanted|`, with NaN and the infinities in the same places.
/// Other types must be equal.
std::string difference(const TensorView& got, const TensorView& wanted, Tolerance tolerance);

/// How near to `ref`'s a device's results must be.
struct ErrorBound {
  /// `precision` is the session's, and `placement` is that of a report on it. `given` is the
  /// user's --tolerance.
  ErrorBound(const std::string& precision, const Json& placement, std::optional<double> given);

  bool is_by_norm;  ///< True if some device computes at a lower precision than fp32.
  double tolerance;
};

/// Describes how a device's tensor differs from `ref`'s, or returns an empty text if they agree.
/// With scale = max(rms(wanted), min_scale), the rule is:
///
///   in fp32:            |got - wanted| <= tolerance * (|wanted| + scale), for each element
///   at lower precision: rms(got - wanted) <= tolerance * scale
std::string divergence(const TensorView& got, const TensorView& wanted, ErrorBound bound,
                       double min_scale = 0);

}  // namespace hexrun::cli
