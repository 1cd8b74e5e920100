// The one table of the `base` activations: their identities, names and parameters.
//
// To add an activation, add an enumerator and a row here, and its definition to the `base` op set.
// Each backend then decides about it in one `switch` over `ActivationKind`. That switch has no
// `default`, so the compiler reports a backend that has not decided.
//
// This header needs no host, so an application may include it too.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace hexrun::base {

enum class ActivationKind : uint8_t {
  kRelu,         ///< max(x, 0)
  kClamp,        ///< min(max(x, min), max)
  kLeakyRelu,    ///< x < 0 ? alpha * x : x
  kSigmoid,      ///< 1 / (1 + exp(-x))
  kHardSigmoid,  ///< clamp(alpha * x + beta, 0, 1)
  kSilu,         ///< x * sigmoid(x), which is also called swish
  kHardSwish,    ///< x * hard_sigmoid(x)
  kTanh,         ///< tanh(x)
  kGelu,         ///< x * (1 + erf(x / sqrt(2))) / 2
  kGeluTanh,     ///< x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2
};

/// A float attribute of an activation's node.
struct ActivationParameter {
  const char* name = nullptr;

  /// The value that frameworks usually give it. A `base` node always states its own value, so this
  /// is for code that makes nodes, such as a test.
  double default_value = 0;
};

struct ActivationInfo {
  /// Returns the parameters that the activation has: none, one or two.
  constexpr std::span<const ActivationParameter> parameters() const {
    size_t count = 0;
    while (count < slots.size() && slots[count].name != nullptr) {
      ++count;
    }
    return {slots.data(), count};
  }

  ActivationKind kind;
  const char* name;  ///< The operator's name in the `base` op set.

  /// Whether the activation, like ReLU, passes large positive inputs and damps negative ones.
  bool is_rectifier = false;

  std::array<ActivationParameter, 2> slots{};
};

/// The rows are in the order of `ActivationKind`.
inline constexpr auto kActivations = std::to_array<ActivationInfo>({
    {ActivationKind::kRelu, "relu", true},
    {ActivationKind::kClamp, "clamp", false, {{{"min", 0}, {"max", 6}}}},
    {ActivationKind::kLeakyRelu, "leaky_relu", true, {{{"alpha", 0.01}}}},
    {ActivationKind::kSigmoid, "sigmoid", false},
    {ActivationKind::kHardSigmoid, "hard_sigmoid", false, {{{"alpha", 0.2}, {"beta", 0.5}}}},
    {ActivationKind::kSilu, "silu", true},
    {ActivationKind::kHardSwish, "hard_swish", true, {{{"alpha", 1.0 / 6}, {"beta", 0.5}}}},
    {ActivationKind::kTanh, "tanh", false},
    {ActivationKind::kGelu, "gelu", true},
    {ActivationKind::kGeluTanh, "gelu_tanh", true},
});

/// Returns whether row i of a table describes enumerator i, for every row.
constexpr bool is_in_enum_order(const auto& table) {
  for (size_t row = 0; row < table.size(); ++row) {
    if (static_cast<size_t>(table[row].kind) != row) {
      return false;
    }
  }
  return true;
}

static_assert(is_in_enum_order(kActivations));

constexpr const ActivationInfo& activation_info(ActivationKind kind) {
  return kActivations.at(static_cast<size_t>(kind));
}

constexpr const char* op_name(ActivationKind kind) { return activation_info(kind).name; }

/// Returns nothing if the `base` operator of that name is not an activation.
constexpr std::optional<ActivationKind> activation_kind(std::string_view name) {
  for (const ActivationInfo& row : kActivations) {
    if (name == row.name) {
      return row.kind;
    }
  }
  return std::nullopt;
}

}  // namespace hexrun::base
