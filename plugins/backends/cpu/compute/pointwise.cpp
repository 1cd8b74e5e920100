#include "cpu/compute/pointwise.hpp"

#include "cpu/compute/blocks.hpp"

namespace hexrun::cpu {
namespace {

struct UnaryRow {
  std::string_view op;
  Unary function;
  std::string_view alpha;  ///< The attributes that hold its parameters.
  std::string_view beta;
};

constexpr std::array<UnaryRow, 19> kUnaryRows{{
    {"relu", {Unary::kClamp, 0, kInfinity}},
    {"clamp", {Unary::kClamp}, "min", "max"},
    {"leaky_relu", {Unary::kLeakyRelu}, "alpha"},
    {"hard_sigmoid", {Unary::kHardSigmoid}, "alpha", "beta"},
    {"hard_swish", {Unary::kHardSwish}, "alpha", "beta"},
    {"sigmoid", {Unary::kSigmoid}},
    {"silu", {Unary::kSilu}},
    {"tanh", {Unary::kTanh}},
    {"exp", {Unary::kExp}},
    {"expm1", {Unary::kExpm1}},
    {"log", {Unary::kLog}},
    {"log1p", {Unary::kLog1p}},
    {"erf", {Unary::kErf}},
    {"gelu", {Unary::kGelu}},
    {"gelu_tanh", {Unary::kGeluTanh}},
    {"neg", {Unary::kNeg}},
    {"abs", {Unary::kAbs}},
    {"round_away", {Unary::kRoundAway}},
    {"sqrt", {Unary::kSqrt}},
}};

/// The innermost axis that has more than one element, or else none.
std::optional<int64_t> inner_axis(Dims shape, const Order& order) {
  std::optional<int64_t> found;
  for (const int64_t axis : order) {
    found = shape[axis] > 1 ? axis : found;
  }
  return found;
}

/// The operand, broadcast to `shape`, and contiguous or repeated along the output's rows.
View fit_operand(Planner& planner, const View& operand, Dims shape, const Order& order) {
  View spread = operand.broadcast_to(shape);
  const std::optional<int64_t> axis = inner_axis(shape, order);
  if (!axis || spread.strides[*axis] == 0 || spread.strides[*axis] == 1) {
    return spread;
  }
  for (size_t i = 0; i < shape.size(); ++i) {
    spread.shape[i] = spread.strides[i] == 0 ? 1 : shape[i];
  }
  return planner.copy(spread, order).broadcast_to(shape);
}

}  // namespace

std::optional<Unary> unary_of(Node node) {
  const auto* row =
      node ? std::ranges::find(kUnaryRows, node.op(), &UnaryRow::op) : kUnaryRows.end();
  if (row == kUnaryRows.end()) {
    return std::nullopt;
  }
  const auto parameter = [&](std::string_view name, float fixed) {
    return name.empty() ? fixed : static_cast<float>(node.real(name));
  };
  return Unary{row->function.kind, parameter(row->alpha, row->function.alpha),
               parameter(row->beta, row->function.beta)};
}

std::vector<std::string_view> unary_names() {
  std::vector<std::string_view> names(kUnaryRows.size());
  std::ranges::transform(kUnaryRows, names.begin(), &UnaryRow::op);
  return names;
}

void plan_unary(Planner& planner, Unary function, const View& input, Value output) {
  const Order order = input.order();
  const View from = input.follows(order) ? input : planner.copy(input, order);
  const View to = planner.produce(output, order);
  const auto kernel = [=, &kernels = planner.kernels()](const Block<2>& block) {
    kernels.unary(function, block.extent, block.rows(0), block.rows(1));
  };
  planner.row_step("unary", {from, to}, block_pass<2>({from, to}, kernel));
}

void plan_binary(Planner& planner, const BinaryStep& step) {
  const Dims shape = planner.shape(step.output);
  const Order order = (step.b.size() > step.a.size() ? step.b : step.a).broadcast_to(shape).order();
  const View a = fit_operand(planner, step.a, shape, order);
  const View b = fit_operand(planner, step.b, shape, order);
  const View to = planner.produce(step.output, order);
  const auto kernel = [&kernels = planner.kernels(), function = step.function,
                       after = step.after](const Block<3>& block) {
    const Rows out = block.rows(2);
    kernels.binary(function, block.extent, {block.rows(0), block.across[0] == 0},
                   {block.rows(1), block.across[1] == 0}, out);
    if (after.kind != Unary::kIdentity) {
      kernels.unary(after, block.extent, out, out);
    }
  };
  planner.row_step("binary", {a, b, to}, block_pass<3>({a, b, to}, kernel));
}

}  // namespace hexrun::cpu
