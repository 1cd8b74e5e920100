// The graph rewrites that help every device. Each file adds a list of rules, and `rewrite` tries
// those for a node's operator in order.
#pragma once

#include <string_view>
#include <vector>

#include "families.hpp"
#include "hexrun/sdk/match.hpp"

namespace hexrun::base {

namespace match = sdk::match;

struct Rule {
  OpKind op;
  Values (*apply)(Node, Builder);  ///< Returns the node's replacement, or nothing.
};
using Rules = std::vector<Rule>;

/// The pattern `match::op`, with a name that the compiler checks.
auto match_op(OpKind kind, auto... operands) { return match::op(op_name(kind), operands...); }

Rules activation_rules();
Rules transformer_rules();
Rules conv_folding_rules();
Rules qdq_rules();
Rules data_movement_rules();

/// The element of a constant that can be applied to `other` without changing its shape.
std::optional<double> scalar_for(Value constant, Value other);

/// Whether a factor is near enough to 1 that it cannot be there to round or to saturate.
bool is_moderate(double factor);

/// A value as `scale` times another, plus `shift`.
struct Affine {
  Value base;
  double scale = 1;
  double shift = 0;
};

/// Looks through arithmetic with moderate scalars: from `value` itself, and then through whatever
/// nothing else reads.
Affine affine_of(Value value);

/// The same, but it stops at once if anything else reads `value`.
Affine inner_affine_of(Value value);

/// Whether a model's constant is this one, as nearly as exporters write it.
bool is_about(double written, double exact);

}  // namespace hexrun::base
