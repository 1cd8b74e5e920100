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

/// Returns x if a reshape's target starts with the list that `x.extents(0, 2)` makes.
Value source_of_target(Value target) {
  const Node list = target.producer();
  const Node front = is(list, OpKind::kConcat) ? list.input(0).producer() : Node();
  if (!is(front, OpKind::kSlice)) {
    return {};
  }
  const base::Slice slice(front);
  const bool is_front = slice.starts().scalar() == 0 && slice.ends().scalar() == 2 &&
                        slice.steps().scalar() == 1 && slice.output().type().size() == 2;
  const Node shape = slice.x().producer();
  return is_front && is(shape, OpKind::kShape) ? shape.input(0) : Value();
}

/// The operands of an elementwise node, without those that only vary along the channels.
Values broadcast_operands(Node node) {
  Values operands = node.inputs();
  std::erase_if(operands, [](Value operand) { return !operand || operand.rank() < 2; });
  const auto is_whole = [](Value operand) { return operand.rank() == 3; };
  return std::ranges::all_of(operands, is_whole) ? operands : Values();
}

/// Returns the values whose first two extents are broadcast to those of x, or none if the search
/// ends at x.
Values earlier_values(Value x) {
  const Node node = x.producer();
  if (!node || x.rank() != 3) {
    return {};
  }
  if (base::Unary::matches(node) || base::Binary::matches(node) ||
      is(node, OpKind::kCast, OpKind::kWhere)) {
    return broadcast_operands(node);
  }
  if (is(node, OpKind::kReshape) && base::Reshape(node).allow_zero()) {
    const Value source = source_of_target(node.input(1));
    return source ? Values{source} : Values();
  }
  if (is(node, OpKind::kGather) && base::Gather(node).axis() == 0 && node.input(1).rank() == 2) {
    return {node.input(1)};
  }
  const bool keeps_tokens =
      is(node, OpKind::kLayerNorm, OpKind::kBlockMatMul, OpKind::kBlockDequantize) ||
      (is(node, OpKind::kMatMul) && node.input(1).rank() == 2) ||
      (is(node, OpKind::kSplit) && base::Split(node).axis() == 2) ||
      (is(node, OpKind::kSlice) && std::ranges::equal(base::Slice(node).axes(), Shape{2}));
  return keeps_tokens ? Values{node.input(0)} : Values();
}

Values find_sources(Value x) {
  Values sources;
  Values pending{x};
  std::unordered_set<size_t> seen{x.id()};
  while (!pending.empty()) {
    const Value next = pending.back();
    pending.pop_back();
    const Values earlier = earlier_values(next);
    if (earlier.empty()) {
      sources.push_back(next);
    }
    std::ranges::copy_if(earlier, std::back_inserter(pending),
                         [&](Value value) { return seen.insert(value.id()).second; });
    if (seen.size() > kMostVisits || sources.size() > kMostSources) {
      return {x};
    }
  }
  std::ranges::sort(sources, {}, &Value::id);
  return sources;
}

}  // namespace

Term token_extents(Builder builder, Value x) {
  if (all_known(x.shape().first(2))) {
    return Term(builder, x).list({x.shape()[0], x.shape()[1]});
  }
  const Values sources = find_sources(x);
  Term extents = Term(builder, sources[0]).extents(0, 2);
  for (const Value source : std::span(sources).subspan(1)) {
    extents = extents.with("equal", 1).select(Term(builder, source).extents(0, 2), extents);
  }
  return extents;
}

bool have_same_tokens(Value a, Value b) {
  const Dims front = a.shape().first(2);
  return (all_known(front) && std::ranges::equal(front, b.shape().first(2))) ||
         find_sources(a) == find_sources(b);
}

}  // namespace hexrun::microsoft
