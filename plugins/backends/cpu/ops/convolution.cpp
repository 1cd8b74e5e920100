// Convolutions: dense, grouped and depthwise.
#include <numeric>

#include "cpu/compute/filter.hpp"

namespace hexrun::cpu {
namespace {

Filter pack_filter(Compiler& compiler, Node node) {
  const sdk::Constant weights = node.input(1).load();
  const sdk::Constant bias = node.input(3) ? node.input(3).load() : sdk::Constant();
  const int64_t groups = node.integer("groups");
  const int64_t taps = count_elements(weights.shape().subspan(2));
  MatrixLayout layout{.tap_offsets = Shape(taps),
                      .depth = weights.dims[1],
                      .depth_stride = taps,
                      .columns = weights.dims[0] / groups,
                      .column_stride = taps * weights.dims[1]};
  std::iota(layout.tap_offsets.begin(), layout.tap_offsets.end(), 0);
  return {compiler,
          {static_cast<const float*>(weights.data), static_cast<const float*>(bias.data), layout,
           groups, weights.size() / groups},
          base::window_of(node, weights.shape().subspan(2)),
          node.output()};
}

Operation compile_convolution(Compiler& compiler, Node node) {
  const Value x = compiler.operand(node.input(0));
  return
      [=, filter = pack_filter(compiler, node), epilogue = Epilogue(compiler)](Planner& planner) {
        const Order order = channels_last(x.rank());
        const View input = as_image(planner.contiguous(x, order));
        const Window2d window =
            base::window_of(node, node.input(1).shape().subspan(2),
                            planner.tensor(node.input(2)).elements<const int64_t>());
        epilogue.plan(planner, order, [&](const Destination& to) {
          filter.add_step(planner, {input, to.map(as_image), window});
        });
      };
}

}  // namespace

OperationKinds convolution_operations() {
  return {{"conv", compile_convolution, [](Node node) { check_filter(node, 1, 3); }}};
}

}  // namespace hexrun::cpu
