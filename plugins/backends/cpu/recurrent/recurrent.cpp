// Recurrent cells (RNN, LSTM and GRU), on packed weights. `hexrun/base/recurrence.hpp` has their
// equations. A task is up to MR sequences, which step together and so share each read of the
// weights.
#include "cpu/elementwise/kernels.hpp"
#include "cpu/gemm/packing.hpp"
#include "cpu/gemm/run.hpp"
#include "cpu/plan/operator_table.hpp"
#include "hexrun/base/recurrence.hpp"

namespace hexrun::cpu {
namespace {

/// The GEMM and the activations that `base::Recurrence::run` asks for.
class RecurrentMath {
 public:
  RecurrentMath(Compiler& compiler, const base::Recurrent& node, int64_t leading_gates)
      : elementwise_(*compiler.kernels().elementwise),
        gemm_(compiler.kernels().gemm->f32()),
        hidden_(node.weights().shape()[0]) {
    const sdk::Constant weights = node.weights().load();
    const sdk::Constant bias = node.bias().load();
    columns_ = {leading_gates * hidden_, weights.dims[1] - leading_gates * hidden_};
    for (const int64_t part : {0, 1}) {
      const int64_t first = part * columns_[0];
      const WeightSource source{
          .weights = floats_of(weights) + first,
          .layout = {.k = hidden_, .k_stride = weights.dims[1], .n = columns_[part], .n_stride = 1},
          .bias = floats_of(bias) + first};
      packed_[part] = pack_weights(compiler, gemm_, source);
    }
  }

  int64_t sequences_per_task() const { return gemm_.mr; }

  void product(const float* states, int64_t stride, int64_t count, bool second, float* sums) const {
    const size_t part = second ? 1 : 0;
    const FloatPanels weights{packed_[part].panels().as<float>(), hidden_,
                              packed_[part].bias.data()};
    run_float_gemm(gemm_, {count, columns_[part]}, {states, stride}, weights,
                   {sums, columns_[0] + columns_[1]});
  }

  /// A gate's function is a vector kernel if it is one of the usual ones, and otherwise scalar.
  void activate(base::Gate gate, float* values, int64_t count) const {
    if (const std::optional<base::ActivationKind> kind = activation_of(gate)) {
      const UnaryParameters parameters{static_cast<float>(gate.alpha),
                                       static_cast<float>(gate.beta)};
      elementwise_.activation (*kind)(parameters, {1, count}, {values}, {values});
    } else if (gate.kind != base::Gate::kIdentity) {
      std::transform(values, values + count, values, gate);
    }
  }

 private:
  static std::optional<base::ActivationKind> activation_of(base::Gate gate) {
    // clang-format off
    switch (gate.kind) {
      case base::Gate::kSigmoid:     return base::ActivationKind::kSigmoid;
      case base::Gate::kTanh:        return base::ActivationKind::kTanh;
      case base::Gate::kRelu:        return base::ActivationKind::kRelu;
      case base::Gate::kLeakyRelu:   return base::ActivationKind::kLeakyRelu;
      case base::Gate::kHardSigmoid: return base::ActivationKind::kHardSigmoid;
      default:                       return std::nullopt;
    }
    // clang-format on
  }

  const ElementwiseKernels& elementwise_;
  const GemmKernel& gemm_;
  int64_t hidden_;

  // The first part is the gates that read the state as it is. Only a GRU that resets its state
  // before the GEMM has a second.
  std::array<int64_t, 2> columns_{};
  std::array<PackedWeights, 2> packed_;
};

/// Every view is dense.
struct RecurrentViews {
  View terms;
  View spans;
  View outputs;
  View states;
  View cell_states;
  View sums;
  std::optional<View> peepholes;
};

void run_sequences(const base::Recurrence& recurrence, const RecurrentMath& math,
                   const RecurrentViews& views, const Frame& frame) {
  const Shape spans = base::Recurrence::spans_of(
      {HXR_I64, views.spans.shape, frame.data<int64_t>(views.spans)}, views.outputs.shape[0]);
  const int64_t hidden = views.outputs.shape[1];
  const int64_t count = views.states.shape[0];
  const int64_t per_task = std::min(divide_up(count, num_threads()), math.sequences_per_task());

  std::fill_n(frame.data<float>(views.outputs), views.outputs.size(), 0.0F);
  parallel_for_ranges(count, per_task, [&](Range sequences, size_t) {
    const auto rows_of = [&](const View& view) {
      return frame.data<float>(view) + sequences.begin * view.shape[1];
    };
    recurrence.run<float>(
        math,
        {Dims(spans).subspan(2 * sequences.begin, 2 * sequences.size()), hidden,
         frame.data<float>(views.terms), frame.data<float>(views.outputs), rows_of(views.states),
         rows_of(views.cell_states),
         views.peepholes ? frame.data<float>(*views.peepholes) : nullptr, rows_of(views.sums)});
  });
}

RecurrentViews plan_recurrent_views(Planner& planner, const base::Recurrent& node) {
  const Order rows = row_major(2);
  const Axes sums{planner.shape(node.last_state())[0], planner.shape(node.terms())[1]};
  return {planner.dense(node.terms()),
          planner.dense(node.spans()),
          planner.temporary(HXR_F32, planner.shape(node.states()), rows),
          planner.copy(planner.view(node.first_state()), rows),
          planner.copy(planner.view(node.first_cell_state()), rows),
          planner.temporary(HXR_F32, sums, rows),
          node.peepholes() ? std::optional(planner.dense(node.peepholes())) : std::nullopt};
}

Operation compile_recurrent(Compiler& compiler, Node node) {
  const base::Recurrent op(node);
  for (const Value operand :
       {op.terms(), op.spans(), op.first_state(), op.first_cell_state(), op.peepholes()}) {
    compiler.keep(operand);
  }
  const base::Recurrence recurrence(node);
  const auto math = std::make_shared<const RecurrentMath>(compiler, op, recurrence.leading_gates());
  return [=](Planner& planner) {
    const RecurrentViews views = plan_recurrent_views(planner, op);
    planner.add_step("recurrent",
                     {views.terms, views.spans, views.outputs, views.states, views.cell_states,
                      views.sums, views.peepholes.value_or(views.terms)},
                     [=](const Frame& frame) { run_sequences(recurrence, *math, views, frame); });
    planner.define(op.states(), views.outputs);
    planner.define(op.last_state(), views.states);
    planner.define(op.last_cell_state(), views.cell_states);
  };
}

void check_recurrent(Node node) {
  const base::Recurrent op(node);
  supported_if(op.weights().is_constant() && op.bias().is_constant(),
               "the CPU backend packs weights at load, but these are not constant");
}

}  // namespace

OperatorRows recurrent_operators() {
  return {
      {OpKind::kRecurrent, compile_recurrent, check_recurrent},
      {OpKind::kGeneralRecurrent, compile_recurrent, check_recurrent},
  };
}

}  // namespace hexrun::cpu
