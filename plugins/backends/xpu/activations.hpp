// The activations of the vendor's operator library, XDNN, and which `base` activation each one is.
#pragma once

#include <cmath>

#include "hexrun/base/activations.hpp"

// A missing case below is an activation that this backend has not decided about.
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wswitch"

namespace hexrun::xpu {

/// The layout and the codes are those of the vendor's `Activation_t`.
struct XdnnActivation {
  enum Kind : int32_t {
    kLinear = 0,
    kRelu = 1,
    kSigmoid = 2,
    kTanh = 3,
    kGelu = 4,
    kLeakyRelu = 5,
    kHardSwish = 14,
    kHardSigmoid = 15,
    kSwish = 16,
    kRelu6 = 17,
  };

  bool has_slope() const { return kind == kLeakyRelu || kind == kHardSigmoid; }

  Kind kind = kLinear;
  float slope = 0;
};

/// A `base` activation with its parameters.
struct BaseActivation {
  static BaseActivation with_defaults(base::ActivationKind kind) {
    const auto& [alpha, beta] = base::activation_info(kind).slots;
    return {kind, alpha.default_value, beta.default_value};
  }

  base::ActivationKind kind;
  double alpha = 0;
  double beta = 0;
};

/// Returns nothing if XDNN lacks the activation, or has it only with other parameters.
inline std::optional<XdnnActivation> to_xdnn(const BaseActivation& activation) {
  using base::ActivationKind;
  using enum XdnnActivation::Kind;
  const auto is_near = [](double given, double wanted) {
    return std::abs(given - wanted) <= 1e-6 * wanted;
  };
  const auto only_if = [](bool suits, XdnnActivation found) {
    return suits ? std::optional(found) : std::nullopt;
  };
  const auto [kind, alpha, beta] = activation;
  switch (kind) {
    case ActivationKind::kRelu:
      return XdnnActivation{kRelu};
    case ActivationKind::kClamp:
      return beta == INFINITY ? only_if(alpha == 0, {kRelu})
                              : only_if(alpha == 0 && is_near(beta, 6), {kRelu6});
    case ActivationKind::kLeakyRelu:
      return XdnnActivation{kLeakyRelu, static_cast<float>(alpha)};
    case ActivationKind::kSigmoid:
      return XdnnActivation{kSigmoid};
    case ActivationKind::kHardSigmoid:
      return only_if(is_near(beta, 0.5), {kHardSigmoid, static_cast<float>(alpha)});
    case ActivationKind::kSilu:
      return XdnnActivation{kSwish};
    case ActivationKind::kHardSwish:
      return only_if(is_near(alpha, 1.0 / 6) && is_near(beta, 0.5), {kHardSwish});
    case ActivationKind::kTanh:
      return XdnnActivation{kTanh};
    case ActivationKind::kGelu:
      return XdnnActivation{kGelu};
    case ActivationKind::kGeluTanh:  // No code of XDNN's is known for it, so it is lowered.
      break;
  }
  return std::nullopt;
}

/// Returns XDNN's form of the activation at its default parameters, which are the ones that XDNN
/// fixes. So this is nothing only if XDNN has no form of it at all.
inline std::optional<XdnnActivation> to_xdnn(base::ActivationKind kind) {
  return to_xdnn(BaseActivation::with_defaults(kind));
}

/// The inverse, for the emulator. It returns nothing for `kLinear`.
inline std::optional<BaseActivation> to_base(XdnnActivation activation) {
  for (const base::ActivationInfo& row : base::kActivations) {
    if (const auto own = to_xdnn(row.kind); own && own->kind == activation.kind) {
      BaseActivation found = BaseActivation::with_defaults(row.kind);
      found.alpha = activation.has_slope() ? activation.slope : found.alpha;
      return found;
    }
  }
  return std::nullopt;
}

}  // namespace hexrun::xpu

#pragma GCC diagnostic pop
