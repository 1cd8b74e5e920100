// Max pooling and average pooling, on the depthwise convolution's general kernel.
//
// Both are separable. So a window over any axes, in any layout, is a series of passes, each along
// one axis or two. Whatever lies inside those axes in memory serves as the kernel's channels.
// An average of bytes is always one pass, since it must round once.
#include "cpu/depthwise/sliding_window.hpp"
#include "cpu/elementwise/operators.hpp"
#include "cpu/plan/operator_table.hpp"
#include "cpu/pooling/arg_max_pool.hpp"
#include "cpu/quantization/patterns.hpp"

namespace hexrun::cpu {
namespace {

struct Pooling {
  WindowKind kind;
  base::Pool op;
  Value x;
  Value result;
  UnaryFunction activation;
  std::optional<ByteGrids> grids;
};

void add_pool_step(Planner& planner, const Pooling& pooling, const View& input, const View& output,
                   Window2d window, const UnaryFunction& activation) {
  const WindowProblem problem{
      .kind = pooling.kind,
      .input = input,
      .epilogue = {.output = output, .residual = output, .activation = activation},
      .window = window,
      .count_pads = pooling.op.count_pads(),
      .grids = pooling.grids,
  };
  planner.add_row_step("pool", {input, output}, sliding_window_work(planner, problem));
}

/// Whether the windows cover the axis from end to end with no overlap, so that its lines can be
/// joined into one.
bool tiles_axis(const WindowAxis& window, int64_t extent, int64_t positions) {
  return window.before == 0 && window.span() <= window.stride &&
         extent == positions * window.stride;
}

/// A dense tensor whose axes are in their order in memory, as images that span the axes from
/// `first` up to `end`. If `joins_lines`, the axes before those are a part of the width.
View as_images(const View& dense, size_t first, size_t end, bool joins_lines) {
  const Dims shape = dense.shape;
  const int64_t outer = count_elements(shape.first(first));
  const Axes extents{joins_lines ? 1 : outer, count_elements(shape.subspan(end)),
                     end - first > 1 ? shape[first] : 1,
                     (joins_lines ? outer : 1) * shape[end - 1]};
  View images = View::dense(dense.buffer, extents, channels_last(kImageRank));
  images.offset = dense.offset;
  return images;
}

void plan_passes(Planner& planner, const Pooling& pooling, const base::Window& window,
                 const Order& order) {
  const Axes target = sdk::permuted(planner.shape(pooling.result), order);
  const View given = planner.view(pooling.x);
  View current =
      (given.permuted(order).is_row_major() ? given : planner.copy(given, order)).permuted(order);
  const auto window_at = [&](size_t place) {
    return order[place] < 2 ? WindowAxis() : window[order[place] - 2];
  };
  // A window of one element still needs a pass, for its activation.
  const bool is_copy = std::ranges::all_of(window, &WindowAxis::is_pointwise);
  const auto slides = [&](size_t place) {
    return !window_at(place).is_pointwise() || (is_copy && order[place] == 2);
  };
  const size_t rank = order.size();
  const size_t first_step = planner.num_steps();
  for (size_t first = 0, end = 1; first < rank; first = end++) {
    if (!slides(first)) {
      continue;
    }
    end += first + 2 < rank && slides(first + 1) ? 1 : 0;
    Axes shape = current.shape;
    std::copy(target.begin() + first, target.begin() + end, shape.begin() + first);
    const bool is_last = std::ranges::none_of(std::views::iota(end, rank), slides);
    const View place = is_last ? planner.produce(pooling.result, order).permuted(order) : View();
    const View next = is_last && place.is_row_major()
                          ? place
                          : planner.temporary(pooling.x.dtype(), shape, row_major(rank));
    const bool joins_lines =
        end == first + 1 && tiles_axis(window_at(first), current.shape[first], shape[first]);
    add_pool_step(planner, pooling, as_images(current, first, end, joins_lines),
                  as_images(next, first, end, joins_lines),
                  {end - first > 1 ? window_at(first) : WindowAxis(), window_at(end - 1)},
                  is_last ? pooling.activation : UnaryFunction());
    if (is_last) {
      planner.add_copy_step(next, place);
    }
    current = next;
  }
  planner.keep_steps_whole(first_step);
}

/// A row-major input keeps its layout if the pass along its last axis is cheap, or there is none.
bool keeps_planes(const Planner& planner, const View& x, const base::Window& window, Dims output) {
  return x.is_row_major() && x.shape.back() >= planner.kernels().lanes &&
         tiles_axis(window.back(), x.shape.back(), output.back());
}

void plan_pool(Planner& planner, const Pooling& pooling) {
  const Value x = pooling.x;
  const base::Window window = pooling.op.window(planner.integers(pooling.op.pads()));
  const Order order = channels_last(x.rank());
  if (!pooling.grids &&
      keeps_planes(planner, planner.view(x), window, planner.shape(pooling.result))) {
    plan_passes(planner, pooling, window, row_major(x.rank()));
  } else if (x.rank() > int64_t{kImageRank}) {
    plan_passes(planner, pooling, window, order);
  } else {
    const View input = as_image(planner.contiguous(x, order));
    add_pool_step(planner, pooling, input, as_image(planner.produce(pooling.result, order)), window,
                  pooling.activation);
  }
}

template <WindowKind Kind>
Operation compile_pool(Compiler& compiler, Node node) {
  const base::Pool pool(node);
  compiler.keep(pool.x());
  const sdk::Epilogue fused = compiler.fuse(activation_rules(compiler.kernels()));
  const Pooling pooling{Kind, pool, pool.x(), fused.output(),
                        unary_function_of(compiler.kernels(), fused.activation)};
  return [pooling](Planner& planner) { plan_pool(planner, pooling); };
}

Operation compile_max_of_bytes(Compiler& compiler, Node node) {
  const base::Pool pool(node);
  const ByteQuantization grid{{}, pool.x().dtype() == HXR_I8 ? kSignFlip : uint8_t{0}};
  const Pooling pooling{WindowKind::kMax, pool, compiler.keep(pool.x()),
                        node.output(),    {},   ByteGrids{grid, grid}};
  return [pooling](Planner& planner) { plan_pool(planner, pooling); };
}

Operation compile_quantized_pool(Compiler& compiler, Node dequantize) {
  const QuantizedPoolNodes found = quantized_pool_from(dequantize).value();
  if (!compiler.is_free(found.pool) || !compiler.is_free(found.quantize)) {
    return compile_elementwise(compiler, dequantize);
  }
  compiler.take(found.pool);
  compiler.take(found.quantize);
  const Pooling pooling{is(found.pool, OpKind::kMaxPool) ? WindowKind::kMax : WindowKind::kSum,
                        base::Pool(found.pool),
                        compiler.keep(dequantize.input(0)),
                        found.quantize.output(),
                        {},
                        ByteGrids{found.from, found.to}};
  return [pooling](Planner& planner) { plan_pool(planner, pooling); };
}

void check_quantized_pool(Node dequantize) {
  supported_if(quantized_pool_from(dequantize).has_value(), "no pooling of bytes starts here");
}

}  // namespace

OperatorRows pooling_operators() {
  return {
      {OpKind::kMaxPool, compile_pool<WindowKind::kMax>},
      {OpKind::kMaxPool, compile_max_of_bytes, nullptr, HXR_U8},
      {OpKind::kMaxPool, compile_max_of_bytes, nullptr, HXR_I8},
      {OpKind::kDequantize, compile_quantized_pool, check_quantized_pool},
      {OpKind::kAveragePool, compile_pool<WindowKind::kSum>},
      {OpKind::kArgMaxPool, compile_arg_max_pool, check_arg_max_pool, HXR_I64},
  };
}

}  // namespace hexrun::cpu
