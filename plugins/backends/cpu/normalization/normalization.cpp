// Softmax, log-softmax and layer norm, along any axes.
#include "cpu/normalization/layer_norm.hpp"
#include "cpu/plan/operator_table.hpp"
#include "cpu/reduction/slabs.hpp"

namespace hexrun::cpu {
namespace {

/// A tensor as a matrix whose rows are what some of its axes span, in their order.
struct NormalizedRows {
  /// If need be, this copies the input.
  NormalizedRows(Planner& planner, Node node, Dims axes, Value result) {
    // A fused scale may turn out to broadcast an extent of 1, which changes no statistic.
    const View given = planner.view(base::first_input(node)).broadcast_to(planner.shape(result));
    std::ranges::copy_if(given.order(), std::back_inserter(order),
                         [&](int64_t axis) { return std::ranges::count(axes, axis) == 0; });
    extent = {count_elements(sdk::permuted(given.shape, order)),
              count_elements(sdk::permuted(given.shape, axes))};
    std::ranges::copy(axes, std::back_inserter(order));
    x = as_matrix(as_matrix(given) ? given : planner.copy(given, order)).value();
    if (!as_matrix(planner.produce(result, order))) {
      planner.define(result, planner.temporary(HXR_F32, given.shape, order));
    }
    y = as_matrix(planner.view(result)).value();
  }

  std::optional<View> as_matrix(const View& view) const {
    const auto rows = view.permuted(order).reshaped(Axes{extent.rows, extent.columns});
    return rows && rows->is_contiguous(1) ? rows : std::nullopt;
  }

  /// Calls `normalize(first_row, extent, x, y)` on the host's threads.
  template <class Normalize>
  void for_each_block(const Frame& frame, const Normalize& normalize) const {
    parallel_for_ranges(extent.rows, kTaskElements / 4 / extent.columns, [&](Range rows, size_t) {
      normalize(rows.begin, Extent{rows.size(), extent.columns},
                ConstRows{frame.data<float>(x) + rows.begin * x.strides[0], x.strides[0]},
                Rows{frame.data<float>(y) + rows.begin * y.strides[0], y.strides[0]});
    });
  }

  Order order;
  Extent extent{};
  View x;
  View y;
};

/// For a short axis that is not the innermost, such as the classes of a segmentation.
void plan_softmax_columns(Planner& planner, Node node, const View& x, int64_t axis) {
  constexpr int64_t kHeldElements = 6144;
  const int64_t lanes = planner.kernels().lanes;
  const Slabs in = arrange_in_slabs(planner, x, Axes{axis});
  const Slabs out =
      produce_slabs(planner, node.output(), planner.shape(node.output()), in, in.length());
  const int64_t width = round_up(kHeldElements / in.length(), 4 * lanes);
  planner.reserve_scratch(in.length() * round_up(width, 16) * int64_t{sizeof(float)});
  const auto work = [=, kernel = planner.kernels().normalization->softmax_columns,
                     is_log = is(node, OpKind::kLogSoftmax)](const Frame& frame) {
    for_each_strip(in, width, [&](Range slabs, Range columns, size_t thread) {
      for (int64_t slab = slabs.begin; slab < slabs.end; ++slab) {
        kernel({in.length(), columns.size()},
               {in.at(frame, slab, columns.begin).as<float>(), in.view.strides[1]}, is_log,
               reinterpret_cast<float*>(frame.scratch(thread)),
               {out.at(frame, slab, columns.begin).as<float>(), out.view.strides[1]});
      }
    });
  };
  planner.add_step(node.get()->op, {in.view, out.view}, work);
}

void plan_softmax(Planner& planner, Node node) {
  constexpr int64_t kLongestColumn = 512;
  const int64_t axis = node.integer("axis");
  const View x = planner.view(base::first_input(node));
  if (x.shape[axis] > 1 && x.shape[axis] <= kLongestColumn &&
      x.strides[axis] >= planner.kernels().lanes) {
    return plan_softmax_columns(planner, node, x, axis);
  }
  // Rows of a few classes would leave most lanes empty, so they become columns.
  constexpr int64_t kShortRow = 8;
  if (x.shape[axis] < kShortRow && x.size() > kShortRow * kShortRow * x.shape[axis]) {
    Order order = x.order();
    std::ranges::stable_partition(order, [&](int64_t other) { return other == axis; });
    return plan_softmax_columns(planner, node, planner.copy(x, order), axis);
  }
  const NormalizedRows rows(planner, node, Axes{axis}, node.output());
  const auto work = [rows, &kernels = *planner.kernels().normalization,
                     is_log = is(node, OpKind::kLogSoftmax)](const Frame& frame) {
    rows.for_each_block(frame, [&](int64_t, Extent extent, ConstRows input, Rows output) {
      is_log ? kernels.log_softmax(extent, input, output)
             : kernels.softmax(extent, input, 1, {}, output);
    });
  };
  planner.add_step(node.get()->op, {rows.x, rows.y}, work);
}

Operation compile_softmax(Compiler& compiler, Node node) {
  compiler.keep_inputs(node);
  return [node](Planner& planner) { plan_softmax(planner, node); };
}

/// Whether `operand` is a constant that does not vary along `axes`.
bool is_per_row(Value operand, Value x, Dims axes) {
  const int64_t missing = x.rank() - operand.rank();
  return operand.is_constant() && missing >= 0 && std::ranges::all_of(axes, [&](int64_t axis) {
           return axis < missing || operand.shape()[axis - missing] == 1;
         });
}

/// Whether `operand` is a constant with an element for each place of `x` along `axes`.
bool is_per_column(Value operand, Value x, Dims axes) {
  if (!operand.is_constant() || operand.rank() > x.rank()) {
    return false;
  }
  Axes found(x.rank(), 1);
  std::ranges::copy(operand.shape(), found.begin() + (found.size() - operand.shape().size()));
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const int64_t wanted = std::ranges::count(axes, axis) > 0 ? x.shape()[axis] : 1;
    if (is_known(wanted) ? found[axis] != wanted : found[axis] == 1) {
      return false;
    }
  }
  return true;
}

}  // namespace

FusedLayerNorm::FusedLayerNorm(Compiler& compiler, Node node) : norm_(node), axes_(norm_.axes()) {
  compiler.keep(x());
  std::ranges::sort(axes_);

  const auto take_scale_or_shift = [&](Node next, Value result) {
    const bool is_scale = !scale_ && is(next, OpKind::kMul);
    if (shift_ || !(is_scale || is(next, OpKind::kAdd))) {
      return false;
    }
    const Value operand = base::Binary(next).other_than(result);
    const bool per_row = scale_ ? is_per_row_ : !is_per_column(operand, result, axes_);
    if (!(per_row ? is_per_row : is_per_column)(operand, result, axes_)) {
      return false;
    }
    is_per_row_ = per_row;
    (is_scale ? scale_ : shift_) = compiler.keep(operand);
    return true;
  };
  result_ = compiler.fuse({.post_op = take_scale_or_shift}).output();
  scales_ = load_if_present(scale_);
  shifts_ = load_if_present(shift_);
}

void FusedLayerNorm::operator()(Planner& planner) const {
  const NormalizedRows rows(planner, norm_, axes_, result_);
  std::vector touched{rows.x, rows.y};
  const auto list_for_rows = [&](Value operand) -> std::optional<View> {
    if (!operand || !is_per_row_) {
      return std::nullopt;
    }
    View each = planner.view(operand).broadcast_to(planner.shape(result_));
    for (const int64_t axis : axes_) {
      each.shape[axis] = 1;
    }
    return touched.emplace_back(
        each.permuted(rows.order).is_row_major() ? each : planner.copy(each, rows.order));
  };
  const auto work = [rows, kernel = planner.kernels().normalization->layer_norm,
                     common = parameters(), scales = list_for_rows(scale_),
                     shifts = list_for_rows(shift_)](const Frame& frame) {
    rows.for_each_block(frame, [&](int64_t first, Extent extent, ConstRows input, Rows output) {
      LayerNormParameters own = common;
      own.is_per_row = scales || shifts;
      own.scale = scales ? frame.data<float>(*scales) + first : own.scale;
      own.shift = shifts ? frame.data<float>(*shifts) + first : own.shift;
      kernel(own, extent, input, output);
    });
  };
  planner.add_step("layer_norm", touched, work);
}

OperatorRows normalization_operators() {
  return {{OpKind::kSoftmax, compile_softmax}, {OpKind::kLogSoftmax, compile_softmax}};
}

}  // namespace hexrun::cpu
