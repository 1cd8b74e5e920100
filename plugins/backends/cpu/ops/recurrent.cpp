// Recurrent cells, on packed weights. A task is a tile of sequences, which step together.
#include "cpu/compute/blocks.hpp"
#include "cpu/compute/packing.hpp"
#include "cpu/plan/compiler.hpp"
#include "hexrun/base/recurrence.hpp"

namespace hexrun::cpu {
namespace {

using base::Recurrence;
using enum Recurrence::Operand;

class PackedMath {
 public:
  PackedMath(Compiler& compiler, Node node, int64_t leading_gates)
      : kernels_(compiler.kernels()), hidden_(node.input(kWeights).shape()[0]) {
    const sdk::Constant weights = node.input(kWeights).load();
    const sdk::Constant bias = node.input(kBias).load();
    columns_ = {leading_gates * hidden_, weights.dims[1] - leading_gates * hidden_};
    for (const int64_t part : {0, 1}) {
      const int64_t first = part * columns_[0];
      packed_[part] = pack_for_gemm(compiler, {static_cast<const float*>(weights.data) + first,
                                               static_cast<const float*>(bias.data) + first,
                                               {.depth = hidden_,
                                                .depth_stride = weights.dims[1],
                                                .columns = columns_[part],
                                                .column_stride = 1}});
    }
  }

  void product(const float* states, int64_t stride, int64_t count, bool second, float* sums) const {
    const PackedWeights& packed = packed_[second ? 1 : 0];
    multiply(kernels_, {count, columns_[second ? 1 : 0]}, {states, stride},
             {packed.weights.get(), packed.bias.data(), hidden_},
             {sums, columns_[0] + columns_[1]});
  }

  void activate(base::Gate gate, float* values, int64_t count) const {
    if (gate.kind >= base::Gate::kAffine) {
      std::transform(values, values + count, values, gate);
      return;
    }
    const auto alpha = static_cast<float>(gate.alpha);
    const std::array<Unary, 6> by_kind{
        {{Unary::kSigmoid},
         {Unary::kTanh},
         {Unary::kClamp, 0, kInfinity},
         {},
         {Unary::kLeakyRelu, alpha},
         {Unary::kHardSigmoid, alpha, static_cast<float>(gate.beta)}}};
    kernels_.unary(by_kind[gate.kind], {1, count}, {values}, {values});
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
  View spans;
  View outputs;
  View states;
  View memories;
  View sums;
  std::optional<View> peepholes;
};

void run_sequences(const Recurrence& recurrence, const PackedMath& math, int64_t tile_rows,
                   const Operands& views, const Frame& frame) {
  const Shape spans = Recurrence::spans_of(
      {HXR_I64, views.spans.shape, frame.as<int64_t>(views.spans)}, views.outputs.shape[0]);
  const int64_t hidden = views.outputs.shape[1];
  const int64_t count = views.states.shape[0];

  std::fill_n(frame[views.outputs], views.outputs.size(), 0.0F);
  parallel_for_ranges(
      count, std::min(divide_up(count, num_workers()), tile_rows), [&](Range some, size_t) {
        recurrence.run<float>(
            math, {Dims(spans).subspan(2 * some.begin, 2 * some.size()), hidden, frame[views.terms],
                   frame[views.outputs], frame[views.states] + some.begin * hidden,
                   frame[views.memories] + some.begin * hidden,
                   views.peepholes ? frame[*views.peepholes] : nullptr,
                   frame[views.sums] + some.begin * views.sums.shape[1]});
      });
}

Operation compile_recurrent(Compiler& compiler, Node node) {
  for (const auto operand : {kTerms, kSpans, kState, kMemory, kPeepholes}) {
    compiler.operand(node.input(operand));
  }
  const Recurrence recurrence(node);
  const auto math = std::make_shared<const PackedMath>(compiler, node, recurrence.leading_gates());
  return [=](Planner& planner) {
    const Order rows = row_major(2);
    const Value peepholes = node.input(kPeepholes);
    const Axes sums{planner.shape(node.output(1))[0], planner.shape(node.input(kTerms))[1]};
    const Operands views{planner.dense(node.input(kTerms)),
                         planner.dense(node.input(kSpans)),
                         planner.temporary(planner.shape(node.output()), rows),
                         planner.copy(planner.view(node.input(kState)), rows),
                         planner.copy(planner.view(node.input(kMemory)), rows),
                         planner.temporary(sums, rows),
                         peepholes ? std::optional(planner.dense(peepholes)) : std::nullopt};
    planner.step("recurrent",
                 {views.terms, views.spans, views.outputs, views.states, views.memories, views.sums,
                  views.peepholes.value_or(views.terms)},
                 [=, &cells = *math, tile_rows = planner.kernels().tile_rows](const Frame& frame) {
                   run_sequences(recurrence, cells, tile_rows, views, frame);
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
  return {{"recurrent", compile_recurrent, check_recurrent},
          {"general_recurrent", compile_recurrent, check_recurrent}};
}

}  // namespace hexrun::cpu
