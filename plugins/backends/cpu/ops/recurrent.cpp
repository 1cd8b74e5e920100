// Recurrent cells, on packed weights. Each sequence is a task.
#include "cpu/compute/packing.hpp"
#include "cpu/plan/compiler.hpp"
#include "hexrun/base/recurrence.hpp"

namespace hexrun::cpu {
namespace {

enum Operand : uint8_t { kTerms, kWeights, kBias, kSpans, kState, kMemory };

class PackedMath {
 public:
  PackedMath(const Kernels& kernels, Node node, int64_t leading_gates)
      : kernels_(kernels), hidden_(node.input(kWeights).shape()[0]) {
    const sdk::Constant weights = node.input(kWeights).load();
    const sdk::Constant bias = node.input(kBias).load();
    columns_ = {leading_gates * hidden_, weights.dims[1] - leading_gates * hidden_};
    for (const int64_t part : {0, 1}) {
      const int64_t first = part * columns_[0];
      packed_[part] = pack_for_gemm(kernels, {static_cast<const float*>(weights.data) + first,
                                              static_cast<const float*>(bias.data) + first,
                                              {.depth = hidden_,
                                               .depth_stride = weights.dims[1],
                                               .columns = columns_[part],
                                               .column_stride = 1}});
    }
  }

  void product(const float* state, bool second, float* sums) const {
    const int64_t no_offset = 0;
    const PackedWeights& packed = packed_[second ? 1 : 0];
    kernels_.gemm({.inputs = &state,
                   .offsets = &no_offset,
                   .taps = 1,
                   .depth = hidden_,
                   .weights = packed.weights.get(),
                   .panel_stride = hidden_ * kernels_.panel_width,
                   .bias = packed.bias.data(),
                   .extent = {1, columns_[second ? 1 : 0]},
                   .output = {sums},
                   .prefetch = reinterpret_cast<const char*>(state)});
  }

  void activate(base::Gate gate, float* values, int64_t count) const {
    constexpr std::array<Unary, 4> kFunctions{
        {{Unary::kSigmoid}, {Unary::kTanh}, {Unary::kClamp, 0, kInfinity}, {}}};
    kernels_.unary(kFunctions[static_cast<size_t>(gate)], {1, count}, {values}, {values});
  }

 private:
  const Kernels& kernels_;
  int64_t hidden_;
  std::array<int64_t, 2> columns_{};
  std::array<PackedWeights, 2> packed_;
};

/// All are dense.
struct Operands {
  View terms;
  View spans;  ///< Of integers, not floats.
  View outputs;
  View states;
  View memories;
  View scratch;
};

void run_sequences(const base::Recurrence& recurrence, const PackedMath& math,
                   const Operands& views, const Frame& frame) {
  const Dims spans(reinterpret_cast<const int64_t*>(frame[views.spans]), views.spans.size());
  base::Recurrence::check_spans(spans, views.outputs.shape[0]);
  const int64_t hidden = views.outputs.shape[1];
  const int64_t width = views.scratch.shape[1];
  std::fill_n(frame[views.outputs], views.outputs.size(), 0.0F);
  sdk::parallel_for(views.states.shape[0], [&](int64_t i, size_t) {
    recurrence.run<float>(
        math, {spans[2 * i + 1], hidden, frame[views.terms] + spans[2 * i] * width,
               frame[views.outputs] + spans[2 * i] * hidden, frame[views.states] + i * hidden,
               frame[views.memories] + i * hidden, frame[views.scratch] + i * width});
  });
}

Operation compile_recurrent(Compiler& compiler, Node node) {
  for (const Operand operand : {kTerms, kSpans, kState, kMemory}) {
    compiler.operand(node.input(operand));
  }
  const base::Recurrence recurrence(node);
  const auto math =
      std::make_shared<const PackedMath>(compiler.kernels(), node, recurrence.leading_gates());
  return [=](Planner& planner) {
    const Order rows = row_major(2);
    const View terms = planner.view(node.input(kTerms));
    const bool is_dense = terms.strides == sdk::row_major_strides(terms.shape);
    const Operands views{
        is_dense ? terms : planner.copy(terms, rows),
        planner.view(node.input(kSpans)),
        planner.temporary(planner.shape(node.output()), rows),
        planner.copy(planner.view(node.input(kState)), rows),
        planner.copy(planner.view(node.input(kMemory)), rows),
        planner.temporary(Shape{planner.shape(node.output(1))[0], terms.shape[1]}, rows)};
    planner.step("recurrent",
                 {views.terms, views.outputs, views.states, views.memories, views.scratch},
                 [=, &cells = *math](const Frame& frame) {
                   run_sequences(recurrence, cells, views, frame);
                 });
    planner.define(node.output(0), views.outputs);
    planner.define(node.output(1), views.states);
    planner.define(node.output(2), views.memories);
  };
}

void check_recurrent(Node node) {
  supported_if(node.input(kWeights).is_constant() && node.input(kBias).is_constant(),
               "it packs weights at load, and these are not constant");
}

}  // namespace

OperationKinds recurrent_operations() {
  return {{"recurrent", compile_recurrent, check_recurrent}};
}

}  // namespace hexrun::cpu
