// `cum_sum`, `cum_prod` and `cum_log_sum_exp`: prefix scans along one axis.
#include <cmath>
#include <utility>

#include "axis_lines.hpp"
#include "checks.hpp"

namespace hexrun::base {
namespace {

template <Kind K>
Types infer_cumulative(Node node, Inputs inputs) {
  const Cumulative op(node);
  axis_of(node, inputs[op.x()].rank);
  return same_type<K>(node, inputs);
}

struct RunningSum {
  static constexpr double kStart = 0;
  auto operator()(auto total, auto x) const { return total + x; }
};

struct RunningProduct {
  static constexpr double kStart = 1;
  auto operator()(auto total, auto x) const { return total * x; }
};

/// log(e^a + e^b) = max(a, b) + log1p(e^-|a - b|), in which no exponential overflows.
struct RunningLogSumExp {
  static constexpr double kStart = -HUGE_VAL;

  double operator()(double total, double x) const {
    const double gap = total == x ? 0 : -std::abs(total - x);
    return std::max(total, x) + std::log1p(std::exp(gap));
  }
};

template <Kind K, class Combine>
void run_cumulative(Node node, Call call) {
  const Cumulative op(node);
  const AxisLines lines(op.axis(), call.input(op.x()));
  const bool exclusive = op.exclusive();
  const bool reverse = op.reverse();
  Pacer pacer;
  dispatch<K>(call.input(op.x()).dtype, [&]<class T>(T) {
    using Total = std::conditional_t<std::is_floating_point_v<T>, double, uint64_t>;
    const auto x = call.input(op.x()).elements<const T>();
    const auto out = call.output().elements<T>();
    for (int64_t line = 0; line < lines.count; ++line) {
      auto total = static_cast<Total>(Combine::kStart);
      pacer.for_each(lines.length, [&](int64_t i) {
        const int64_t at = lines.at(line, reverse ? lines.length - 1 - i : i);
        const Total before = std::exchange(total, Combine()(total, static_cast<Total>(x[at])));
        out[at] = static_cast<T>(exclusive ? before : total);
      });
    }
  });
}

template <Kind K, class Combine>
Op cumulative(OpKind kind) {
  return {.name = op_name(kind),
          .attributes = "axis exclusive reverse",
          .infer = infer_cumulative<K>,
          .run = run_cumulative<K, Combine>};
}

}  // namespace

Ops cumulative_ops() {
  return {
      cumulative<Kind::kNumber, RunningSum>(OpKind::kCumSum),
      cumulative<Kind::kNumber, RunningProduct>(OpKind::kCumProd),
      cumulative<Kind::kFloat, RunningLogSumExp>(OpKind::kCumLogSumExp),
  };
}

}  // namespace hexrun::base
