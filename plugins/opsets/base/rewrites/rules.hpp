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
Rules decoder_rules();
Rules block_weight_rules();

/// The operands of an `attention`, whose keys are transposed.
struct AttentionParts {
  Value queries;
  Value keys;
  Value values;
  Value mask;
  double scale;
};

/// Adds a `cached_attention` if the attention has a cache, which may be a fixed one, or has
/// repeated heads or a guard. Returns nothing otherwise.
Values as_decoder(Builder builder, const AttentionParts& parts, SoftmaxGuard guard);

/// Under int8, quantises a decoder's matmul in blocks, and lets one that has blocks already round
/// its input. Returns nothing for any other node.
Values quantize_in_blocks(Node node, Builder builder);

/// Returns the one element of `constant`, if it can be broadcast to `other` without changing the
/// shape.
std::optional<double> scalar_for(Value constant, Value other);

/// Whether two values are one, or are the same cast of one. Each node that is widened to f32 casts
/// its own inputs.
bool are_alike(Value a, Value b);

/// Whether a factor is near enough to 1 that it cannot be there to round or to saturate.
bool is_moderate(double factor);

/// A value written as `scale` × `base` + `shift`.
struct Affine {
  Value base;
  double scale = 1;
  double shift = 0;
};

/// Collapses a chain of arithmetic with moderate scalars into one affine function. The chain ends
/// at `value`, and passes only through values that no other node reads.
Affine affine_of(Value value);

/// Works like `affine_of`, but collapses nothing if `value` itself has another reader.
Affine inner_affine_of(Value value);

/// Whether a model's constant equals an exact one, to the precision with which exporters write it.
bool is_about(double written, double exact);

}  // namespace hexrun::base
