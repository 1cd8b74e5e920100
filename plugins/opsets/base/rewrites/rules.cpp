#include "rewrites/rules.hpp"

#include <cmath>
#include <map>

#include "fp16.hpp"

namespace hexrun::base {
namespace {

/// Longer chains of arithmetic are not looked through, so that the search takes linear time.
constexpr int kMaxSteps = 8;

/// Beyond this, a scalar may be there to round or to saturate, and so must be applied where it is.
constexpr double kLargestScalar = 1024;

std::optional<Affine> one_step(Node node) {
  if (!is(node, OpKind::kAdd, OpKind::kSub, OpKind::kMul, OpKind::kDiv)) {
    return std::nullopt;
  }
  const Binary op(node);
  const bool constant_first = op.a().is_constant();
  const Value x = constant_first ? op.b() : op.a();
  const std::optional<double> number = scalar_for(constant_first ? op.a() : op.b(), x);
  const bool scales = is(node, OpKind::kMul, OpKind::kDiv);
  if (!number || !is_float(x.dtype()) ||
      !(scales ? is_moderate(*number) : std::abs(*number) <= kLargestScalar)) {
    return std::nullopt;
  }
  if (is(node, OpKind::kDiv)) {
    return constant_first ? std::nullopt : std::optional(Affine{x, 1 / *number});
  }
  if (is(node, OpKind::kSub)) {
    return constant_first ? Affine{x, -1, *number} : Affine{x, 1, -*number};
  }
  return is(node, OpKind::kMul) ? Affine{x, *number} : Affine{x, 1, *number};
}

}  // namespace

bool is_moderate(double factor) {
  return std::abs(factor) <= kLargestScalar && std::abs(factor) >= 1 / kLargestScalar;
}

bool are_alike(Value a, Value b) {
  const auto is_cast = [](Value value) { return value && is(value.producer(), OpKind::kCast); };
  return a == b || (is_cast(a) && is_cast(b) && a.dtype() == HXR_F32 && b.dtype() == HXR_F32 &&
                    Cast(a.producer()).x() == Cast(b.producer()).x());
}

std::optional<double> scalar_for(Value constant, Value other) {
  return constant.rank() <= other.rank() ? constant.scalar() : std::nullopt;
}

Affine affine_of(Value value) {
  Affine whole{value};
  for (int steps = 0; steps == 0 || (steps < kMaxSteps && whole.base.only_user()); ++steps) {
    const std::optional<Affine> step = one_step(whole.base.producer());
    if (!step) {
      break;
    }
    whole = {step->base, whole.scale * step->scale, whole.shift + whole.scale * step->shift};
  }
  return whole;
}

Affine inner_affine_of(Value value) { return value.only_user() ? affine_of(value) : Affine{value}; }

bool is_about(double written, double exact) {
  return std::abs(written - exact) <= 2e-6 * std::abs(exact);
}

Values rewrite(Node node, Builder builder) {
  if (Values widened = widen(node, builder); !widened.empty()) {
    return widened;
  }
  static const auto rules = [] {
    std::multimap<std::string_view, Rule> table;
    for (const auto family : {activation_rules, transformer_rules, qdq_rules, block_weight_rules,
                              decoder_rules, conv_folding_rules, data_movement_rules}) {
      for (const Rule& rule : family()) {
        table.emplace(op_name(rule.op), rule);
      }
    }
    return table;
  }();
  const auto [first, last] = rules.equal_range(node.op());
  for (const auto& [op, rule] : std::ranges::subrange(first, last)) {
    if (Values results = rule.apply(node, builder); !results.empty()) {
      return results;
    }
  }
  return {};
}

}  // namespace hexrun::base
