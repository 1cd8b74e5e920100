// `reduce_sum`, `reduce_mean`, `reduce_prod`, `reduce_max` and `reduce_min`.
#include <cmath>
#include <limits>

#include "checks.hpp"
#include "convert.hpp"
#include "hexrun/sdk/loop_nest.hpp"

namespace hexrun::base {
namespace {

Shape reduced_shape(Node node, Dims shape, bool keep_dims) {
  const std::vector<bool> reduced = axes_of(node, std::ssize(shape));
  Shape result;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!reduced[axis] || keep_dims) {
      result.push_back(reduced[axis] ? 1 : shape[axis]);
    }
  }
  return result;
}

template <Kind K>
Types infer_reduction(Node node, Inputs inputs) {
  const Reduce op(node);
  require_kind(inputs[op.x()], K);
  return {{inputs[op.x()].dtype, reduced_shape(node, inputs[op.x()].shape(), op.keep_dims())}};
}

/// Sums are accumulated in 64 bits, so that the reference is more exact than the backends that are
/// checked against it.
template <class T>
using Wide = std::conditional_t<std::is_floating_point_v<T>, double,
                                std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>;

template <class T>
struct Sum {
  void add(T x) { total = wrapping(total) + wrapping(x); }
  T result(int64_t /*count*/) const { return static_cast<T>(total); }

  Wide<T> total = 0;
};

template <class T>
struct Mean : Sum<T> {
  T result(int64_t count) const {
    require(count > 0 || std::is_floating_point_v<T>,
            "cannot take the mean of integers along an empty axis");
    return static_cast<T>(this->total / static_cast<Wide<T>>(count));
  }
};

template <class T>
struct Product {
  void add(T x) { total = wrapping(total) * wrapping(x); }
  T result(int64_t /*count*/) const { return static_cast<T>(total); }
  Wide<T> total = 1;
};

template <class T, bool Largest>
struct Extreme {
  void add(T x) { best = std::isnan(x) || (Largest ? x > best : x < best) ? x : best; }
  T result(int64_t /*count*/) const { return best; }

  using Limits = std::numeric_limits<T>;
  static constexpr T kTop = Limits::has_infinity ? Limits::infinity() : Limits::max();
  static constexpr T kBottom = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  T best = Largest ? kBottom : kTop;
};

template <class T>
using Max = Extreme<T, true>;

template <class T>
using Min = Extreme<T, false>;

template <Kind K, template <class> class Accumulator>
void run_reduction(Node node, Call call) {
  const Reduce op(node);
  const Dims shape = call.input(op.x()).shape();
  const sdk::LoopNest<2> loops(
      shape, {sdk::row_major_strides(shape),
              sdk::broadcast_strides(reduced_shape(node, shape, true), shape.size())});
  dispatch<K>(call.input(op.x()).dtype, [&]<class T>(T) {
    const auto in = call.input(op.x()).elements<const T>();
    const auto out = call.output().elements<T>();
    auto partial = filled<Accumulator<T>>(std::ssize(out));
    Pacer pacer;
    pacer.for_each(loops, [&](const auto& at) { partial[at[1]].add(in[at[0]]); });
    pacer.for_each(std::ssize(out),
                   [&](int64_t i) { out[i] = partial[i].result(in.size() / out.size()); });
  });
}

template <Kind K, template <class> class Accumulator>
Op reduction(OpKind kind) {
  return {.name = op_name(kind),
          .attributes = "axes keep_dims",
          .infer = infer_reduction<K>,
          .cost = named_cost,
          .run = run_reduction<K, Accumulator>};
}

}  // namespace

Ops reduction_ops() {
  return {
      reduction<Kind::kNumber, Sum>(OpKind::kReduceSum),
      reduction<Kind::kNumber, Mean>(OpKind::kReduceMean),
      reduction<Kind::kNumber, Product>(OpKind::kReduceProd),
      reduction<Kind::kAny, Max>(OpKind::kReduceMax),
      reduction<Kind::kAny, Min>(OpKind::kReduceMin),
  };
}

}  // namespace hexrun::base
