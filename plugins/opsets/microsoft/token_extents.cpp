#include "token_extents.hpp"

#include <unordered_set>

#include "hexrun/base/operators.hpp"

namespace hexrun::microsoft {
namespace {

using base::is;
using base::OpKind;

/// Bounds on one search, so that loading takes linear time. A layer has about 15 values to visit.
constexpr size_t kMostVisits = 4096;
constexpr size_t kMostSources = 4;

/// A value whose first axis is the batch.
struct Tokens {
  bool operator==(const Tokens&) const = default;
  size_t key() const { return value.id() * 2 + axis - 1; }

  Value value;
  int64_t axis;  ///< Of the tokens: 1, or 2 around a convolution.
};

using TokenList = std::vector<Tokens>;

/// Follows a reshape whose target starts with the whole shape of another value, or with the list
/// that `token_extents` makes.
TokenList source_of_target(Value target, int64_t axis) {
  Node list =
      is(target.producer(), OpKind::kConcat) ? target.producer().input(0).producer() : Node();
  if (is(list, OpKind::kSlice) && axis == 1) {
    const base::Slice slice(list);
    const bool is_front =
        slice.starts().scalar() == 0 && slice.ends().scalar() == 2 && slice.steps().scalar() == 1;
    list = is_front ? slice.x().producer() : Node();
  }
  const bool is_found = is(list, OpKind::kShape) && list.input(0).rank() > axis;
  return is_found ? TokenList{{list.input(0), axis}} : TokenList();
}

/// The operands of an elementwise node, without those that only vary along the channels.
TokenList broadcast_operands(Node node, int64_t axis) {
  TokenList operands;
  for (const Value operand : node.inputs()) {
    if (operand.rank() == 3) {
      operands.push_back({operand, axis});
    } else if (operand.rank() >= 3 - axis) {
      return {};
    }
  }
  return operands;
}

/// Whether the node's result has the batch and the tokens of its first input.
bool keeps_tokens(Node node, int64_t axis) {
  const int64_t channels = 3 - axis;
  if (is(node, OpKind::kSplit)) {
    return base::Split(node).axis() == channels;
  }
  if (is(node, OpKind::kSlice)) {
    return std::ranges::equal(base::Slice(node).axes(), Shape{channels});
  }
  const bool is_for_each_row = is(node, OpKind::kBlockMatMul, OpKind::kBlockDequantize) ||
                               (is(node, OpKind::kMatMul) && node.input(1).rank() == 2);
  return is(node, OpKind::kLayerNorm) || (is_for_each_row && axis == 1);
}

/// Returns the values whose batch and tokens are broadcast to those of x, or none if the search
/// ends at x.
TokenList earlier_values(const Tokens& x) {
  const Node node = x.value.producer();
  if (!node || x.value.rank() != 3) {
    return {};
  }
  if (base::Unary::matches(node) || base::Binary::matches(node) ||
      is(node, OpKind::kCast, OpKind::kWhere)) {
    return broadcast_operands(node, x.axis);
  }
  if (is(node, OpKind::kReshape) && base::Reshape(node).allow_zero()) {
    return source_of_target(node.input(1), x.axis);
  }
  if (is(node, OpKind::kTranspose) &&
      std::ranges::equal(base::Transpose(node).axes(), Shape{0, 2, 1})) {
    return {{node.input(0), 3 - x.axis}};
  }
  if (is(node, OpKind::kGather) && base::Gather(node).axis() == 0 && node.input(1).rank() == 2 &&
      x.axis == 1) {
    return {{node.input(1), 1}};
  }
  return keeps_tokens(node, x.axis) ? TokenList{{node.input(0), x.axis}} : TokenList();
}

TokenList find_sources(Value x) {
  TokenList sources;
  TokenList pending{{x, 1}};
  std::unordered_set<size_t> seen{pending[0].key()};
  while (!pending.empty()) {
    const Tokens next = pending.back();
    pending.pop_back();
    const TokenList earlier = earlier_values(next);
    if (earlier.empty()) {
      sources.push_back(next);
    }
    std::ranges::copy_if(earlier, std::back_inserter(pending),
                         [&](const Tokens& one) { return seen.insert(one.key()).second; });
    if (seen.size() > kMostVisits || sources.size() > kMostSources) {
      return {{x, 1}};
    }
  }
  std::ranges::sort(sources, {}, &Tokens::key);
  return sources;
}

Term extents_of(Builder builder, const Tokens& source) {
  const Term x(builder, source.value);
  return source.axis == 1 ? x.extents(0, 2) : x.extent(0).joined({x.extent(2)});
}

}  // namespace

Term token_extents(Builder builder, Value x) {
  if (all_known(x.shape().first(2))) {
    return Term(builder, x).list({x.shape()[0], x.shape()[1]});
  }
  const TokenList sources = find_sources(x);
  Term extents = extents_of(builder, sources[0]);
  for (const Tokens& source : std::span(sources).subspan(1)) {
    extents = extents.with("equal", 1).select(extents_of(builder, source), extents);
  }
  return extents;
}

bool have_same_tokens(Value a, Value b) {
  const Dims front = a.shape().first(2);
  return (all_known(front) && std::ranges::equal(front, b.shape().first(2))) ||
         find_sources(a) == find_sources(b);
}

}  // namespace hexrun::microsoft
