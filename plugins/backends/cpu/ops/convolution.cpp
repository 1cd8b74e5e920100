// Convolutions: dense, grouped and depthwise.
#include "cpu/compute/filter.hpp"
#include "cpu/compute/words.hpp"

namespace hexrun::cpu {
namespace {

Filter pack_filter(Compiler& compiler, Node node) {
  const sdk::Constant weights = node.input(1).load();
  const sdk::Constant bias = node.input(3) ? node.input(3).load() : sdk::Constant();
  WeightSource source = filter_source(weights.shape(), node.integer("groups"));
  source.weights = static_cast<const float*>(weights.data);
  source.bias = static_cast<const float*>(bias.data);
  const bool can_halve = suits_halves(compiler, source);
  const WinogradKernels* transforms =
      winograd_for(compiler, source, base::window_of(node, weights.shape().subspan(2)),
                   node.output(), can_halve ? compiler.kernels().halves.gain : 1);
  if (can_halve && transforms == nullptr) {
    std::vector<uint16_t> halves;
    return {compiler, in_halves(compiler.kernels(), source, halves)};
  }
  return {compiler, source, transforms};
}

Operation compile_convolution(Compiler& compiler, Node node) {
  const Value x = compiler.operand(node.input(0));
  return
      [=, filter = pack_filter(compiler, node), epilogue = Epilogue(compiler)](Planner& planner) {
        const Order order = channels_last(x.rank());
        View input = planner.contiguous(x, order);
        if (filter.packed().word == Word::kHalves) {
          input = add_halving_step(planner, input, order);
        }
        const Window2d window =
            base::window_of(node, node.input(1).shape().subspan(2),
                            planner.tensor(node.input(2)).elements<const int64_t>());
        epilogue.plan(planner, order, [&](const Destination& to) {
          filter.add_step(planner, {as_image(input), to.map(as_image), window});
        });
      };
}

}  // namespace

OperationKinds convolution_operations() {
  return {{"conv", compile_convolution, [](Node node) { check_filter(node, 1, 3); }}};
}

}  // namespace hexrun::cpu
