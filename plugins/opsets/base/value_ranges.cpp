// Value-range analysis, which tells whether an output holds probabilities or raw scores.
//
// It is interval arithmetic (Moore, "Interval Analysis", 1966): each operator maps bounds on its
// inputs to bounds on its output, and one without a rule is unbounded. An output whose interval
// lies within [0, 1] holds probabilities.
#include <cmath>
#include <map>

#include "convert.hpp"
#include "families.hpp"

namespace hexrun::base {
namespace {

struct Interval {
  double low = -HUGE_VAL;
  double high = HUGE_VAL;
};

constexpr Interval kUnit{0, 1};

/// Probabilities come from a model's last few operators, so the search is bounded in size and
/// depth.
constexpr int kMaxVisits = 4096;
constexpr int kMaxDepth = 32;
constexpr int64_t kLargestConstant = 1 << 18;

Interval hull(Interval a, Interval b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

Interval interval_product(Interval a, Interval b) {
  const auto times = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  const auto [low, high] = std::minmax(
      {times(a.low, b.low), times(a.low, b.high), times(a.high, b.low), times(a.high, b.high)});
  return {low, high};
}

bool starts_at_0_within_unit(Interval x) { return x.low == 0 && x.high <= 1; }

Interval constant_bounds(Value value) {
  const int64_t size = value.type().size();
  if (size <= 0 || size > kLargestConstant) {
    return {};
  }
  std::vector<double> numbers(size);
  convert_elements(value.load(), {HXR_F64, value.shape(), numbers.data()});
  const auto [low, high] = std::ranges::minmax(numbers);
  return {low, high};
}

/// Whether `value` is computed from `source` by at most `most_steps` nodes, among which are
/// operators whose names start with `steps`, listed from the last to the first.
bool comes_from(Value value, Value source, std::span<const std::string_view> steps,
                int most_steps = 8) {
  if (steps.empty() && value == source) {
    return true;
  }
  const Node node = value ? value.producer() : Node();
  if (!node || most_steps == 0 || node.num_inputs() > 4) {
    return false;
  }
  const bool is_next = !steps.empty() && node.op().starts_with(steps[0]);
  return std::ranges::any_of(node.inputs(), [&](Value operand) {
    return comes_from(operand, source, steps.subspan(is_next ? 1 : 0), most_steps - 1);
  });
}

/// Whether each element of the node's first output is an element of its first input, or lies
/// between two of them.
bool selects(Node node) {
  using enum OpKind;
  return node.get()->definition->moved_inputs == input_mask(0) ||
         is(node, kCast, kTranspose, kExpand, kGatherElements, kGatherNd, kReduceMax, kReduceMin,
            kReduceMean, kMaxPool, kAveragePool, kSplit, kTopK) ||
         (is(node, kResize) && node.string("mode") != "cubic");
}

/// Gives an operand's bounds.
using Bounds = std::function<Interval(Value)>;
using IntervalRule = Interval (*)(Node, const Bounds&);

Interval unit_interval(Node /*node*/, const Bounds& /*of*/) { return kUnit; }

/// A sum of probabilities is taken as one: it joins classes, or is about to become a mean.
Interval of_sum(Node node, const Bounds& of) {
  const Binary op(node);
  const Interval a = of(op.a());
  const Interval b = of(op.b());
  const bool are_probabilities = starts_at_0_within_unit(a) && starts_at_0_within_unit(b);
  return {a.low + b.low, are_probabilities ? std::min(a.high + b.high, 1.0) : a.high + b.high};
}

/// Bounds a sum or a product along axes.
Interval of_total(Node node, const Bounds& of) {
  const Interval x = of(first_input(node));
  if (x.low < 0) {
    return {};
  }
  return x.high <= 1 ? kUnit : Interval{.low = 0};
}

Interval of_weighted_total(Node node, const Bounds& of) {
  const MatMul op(node);
  // Weights are slow to read, and cannot bound an input that is unbounded.
  const bool weights_are_first = op.a().is_constant();
  const Interval input = of(weights_are_first ? op.b() : op.a());
  if (!std::isfinite(input.high - input.low)) {
    return {};
  }
  const Interval terms = interval_product(input, of(weights_are_first ? op.a() : op.b()));
  return starts_at_0_within_unit(terms) ? kUnit : Interval();
}

/// x - log(sum(exp(x))) is never positive, however it is shifted for safety.
Interval of_difference(Node node, const Bounds& of) {
  const Binary op(node);
  constexpr std::array<std::string_view, 3> kLogSumExp{"log", "reduce_sum", "exp"};
  if (comes_from(op.b(), op.a(), kLogSumExp)) {
    return {.high = 0};
  }
  const Interval a = of(op.a());
  const Interval b = of(op.b());
  return {a.low - b.high, a.high - b.low};
}

/// A factor of 0 does bound a product, but that does not make the other factor a probability.
Interval of_product(Node node, const Bounds& of) {
  const Binary op(node);
  const Interval bounds = interval_product(of(op.a()), of(op.b()));
  return bounds.low == bounds.high ? Interval() : bounds;
}

Interval of_quotient(Node node, const Bounds& of) {
  const Binary op(node);
  const Interval a = of(op.a());
  constexpr std::array<std::string_view, 1> kSum{"reduce_sum"};
  if (a.low >= 0 && comes_from(op.b(), op.a(), kSum)) {
    return kUnit;
  }
  const Interval b = of(op.b());
  if (b.low > 0) {
    return interval_product(a, {1 / b.high, 1 / b.low});
  }
  return a.low >= 0 && b.low == 0 ? Interval{.low = 0} : Interval();
}

Interval of_exp(Node node, const Bounds& of) {
  const Interval x = of(first_input(node));
  return {std::exp(x.low), std::exp(x.high)};
}

Interval of_negation(Node node, const Bounds& of) {
  return interval_product(of(first_input(node)), {-1, -1});
}

Interval of_root(Node node, const Bounds& of) {
  const Interval x = of(first_input(node));
  return x.low >= 0 ? Interval{std::sqrt(x.low), std::sqrt(x.high)} : Interval();
}

Interval of_power(Node node, const Bounds& of) {
  const Binary op(node);
  const Interval x = of(op.a());
  return x.low >= 0 && x.high <= 1 && of(op.b()).low >= 0 ? kUnit : Interval();
}

Interval of_relu(Node node, const Bounds& of) {
  const Interval x = of(first_input(node));
  return {std::max(x.low, 0.0), std::max(x.high, 0.0)};
}

Interval of_magnitude(Node node, const Bounds& of) {
  const Interval x = of(first_input(node));
  return {0, std::max(-x.low, x.high)};
}

Interval signed_unit(Node /*node*/, const Bounds& /*of*/) { return {-1, 1}; }

Interval of_padded(Node node, const Bounds& of) {
  const Pad op(node);
  return hull(of(op.x()), op.fill() ? of(op.fill()) : Interval{0, 0});
}

Interval of_clamp(Node node, const Bounds& of) {
  const Interval x = of(first_input(node));
  const ClampBounds bounds = *Activation(node).clamp_bounds();
  const auto limit = [&](double end) { return std::min(std::max(end, bounds.min), bounds.max); };
  return {limit(x.low), limit(x.high)};
}

Interval of_any(Node node, const Bounds& of) {
  Interval all{HUGE_VAL, -HUGE_VAL};
  for (size_t i = is(node, OpKind::kWhere) ? 1 : 0; i < node.num_inputs(); ++i) {
    all = hull(all, of(node.input(i)));
  }
  return all;
}

/// A QDQ pair only rounds a value, even if its integers are moved or pooled in between.
Interval of_dequantized(Node node, const Bounds& of) {
  const Quantize op(node);
  Node maker = op.x().producer();
  while (maker && maker.is(maker.op()) && selects(maker)) {
    maker = first_input(maker).producer();
  }
  const bool undoes = is(maker, OpKind::kQuantize) && op.scale().scalar() &&
                      op.scale().scalar() == Quantize(maker).scale().scalar();
  return undoes ? of(Quantize(maker).x()) : Interval();
}

/// Returns null for an operator that has no rule of its own.
IntervalRule interval_rule(Node node) {
  using enum OpKind;
  using enum ActivationKind;
  static const std::map<std::string_view, IntervalRule> rules{
      {op_name(kSoftmax), unit_interval},
      {op_name(kLogSoftmax),
       [](Node, const Bounds&) {
         return Interval{-INFINITY, 0};
       }},
      {op_name(kSigmoid), unit_interval},
      {op_name(kHardSigmoid), unit_interval},
      {op_name(kAdd), of_sum},
      {op_name(kSub), of_difference},
      {op_name(kMul), of_product},
      {op_name(kDiv), of_quotient},
      {op_name(kExp), of_exp},
      {op_name(kNeg), of_negation},
      {op_name(kSqrt), of_root},
      {op_name(kClamp), of_clamp},
      {op_name(kConcat), of_any},
      {op_name(kMax), of_any},
      {op_name(kMin), of_any},
      {op_name(kWhere), of_any},
      {op_name(kDequantize), of_dequantized},
      {op_name(kReduceSum), of_total},
      {op_name(kReduceProd), of_total},
      {op_name(kCumSum), of_total},
      {op_name(kCumProd), of_total},
      {op_name(kMatMul), of_weighted_total},
      {op_name(kPow), of_power},
      {op_name(kRelu), of_relu},
      {op_name(kAbs), of_magnitude},
      {op_name(kTanh), signed_unit},
      {op_name(kErf), signed_unit},
      {op_name(kPad), of_padded},
  };
  const auto found = rules.find(node.op());
  return found != rules.end() ? found->second : nullptr;
}

Interval of_node(Node node, const Bounds& of) {
  if (const IntervalRule rule = interval_rule(node)) {
    return rule(node, of);
  }
  return selects(node) ? of(first_input(node)) : Interval();
}

class RangeSearch {
 public:
  Interval bounds(Value value, int depth = 0) {
    if ((value.get()->flags & HXR_VALUE_PROBABILITIES) != 0 || value.dtype() == HXR_BOOL) {
      return kUnit;
    }
    if (value.is_constant()) {
      return constant_bounds(value);
    }
    const Node node = value.producer();
    if (!node || !node.is(node.op()) || depth > kMaxDepth || ++visits_ > kMaxVisits ||
        (is(node, OpKind::kTopK) && value != node.output())) {
      return {};
    }
    return of_node(node, [&](Value operand) { return bounds(operand, depth + 1); });
  }

 private:
  int visits_ = 0;
};

}  // namespace

int32_t holds_probabilities(const hxr_value* value) {
  constexpr double kRounding = 1e-6;  // As of three probabilities times a third.
  Interval found;
  sdk::guard([&] { found = RangeSearch().bounds(value); });
  return found.low >= -kRounding && found.high <= 1 + kRounding ? 1 : 0;
}

}  // namespace hexrun::base
