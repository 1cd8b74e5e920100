// `recurrent`: the time loop of an LSTM, a GRU or a plain RNN. The frontends multiply all the
// inputs by their weights beforehand, in one `matmul`.
#include "checks.hpp"
#include "hexrun/base/recurrence.hpp"

namespace hexrun::base {
namespace {

Types infer_recurrent(Node node, Inputs inputs) {
  const Recurrent op(node);
  require_kind(inputs[op.terms()], Kind::kFloat);
  require(inputs[op.weights()].rank == 2 && inputs[op.spans()].rank > 0,
          "the recurrent weights must be a matrix and the sequence spans a list, but they are ",
          inputs[op.weights()], " and ", inputs[op.spans()]);
  const int64_t hidden = inputs[op.weights()].dims[0];
  const int64_t width = count_elements(Shape{Recurrence(node).num_gates(), hidden});
  const int64_t sequences = inputs[op.spans()].dims[0];
  const auto expect = [&](const sdk::Operand& operand, std::string_view name, const Shape& shape) {
    const TensorView expected(
        operand.index() == op.spans().index() ? HXR_I64 : inputs[op.terms()].dtype, shape);
    require(inputs[operand].dtype == expected.dtype && may_match(inputs[operand].shape(), shape),
            "the ", name, " must be ", expected, ", but is ", inputs[operand]);
  };
  expect(op.terms(), "input", {HXR_UNKNOWN, width});
  expect(op.weights(), "recurrent weight matrix", {hidden, width});
  expect(op.bias(), "bias", {width});
  expect(op.spans(), "list of sequence spans",
         inputs[op.spans()].rank == 1 ? Shape{sequences} : Shape{sequences, 2});
  expect(op.first_state(), "initial hidden state", {sequences, hidden});
  expect(op.first_cell_state(), "initial cell state", {sequences, hidden});
  if (inputs.has(op.peepholes())) {
    expect(op.peepholes(), "list of peephole weights", {count_elements(Shape{3, hidden})});
  }
  const Type state(inputs[op.terms()].dtype, {sequences, hidden});
  return {{state.dtype, {inputs[op.terms()].dims[0], hidden}}, state, state};
}

Cost recurrent_cost(Node node, Inputs inputs, const TensorView& output) {
  const Recurrent op(node);
  return {static_cast<uint64_t>(output.dims[0]) * inputs[op.weights()].size(),
          std::string(node.string("cell"))};
}

template <class T>
struct PlainMath {
  void product(const T* states, int64_t stride, int64_t count, bool second, T* sums) const {
    const int64_t first = second ? leading : 0;
    Pacer pacer;
    for (int64_t row = 0; row < count; ++row) {
      for (int64_t column = first; column < (second ? width : leading); ++column) {
        pacer.stop_if_cancelled_before(hidden);
        double sum = bias[column];
        for (int64_t k = 0; k < hidden; ++k) {
          sum += static_cast<double>(states[row * stride + k]) * weights[k * width + column];
        }
        sums[row * width + column - first] = static_cast<T>(sum);
      }
    }
  }

  static void activate(Gate gate, T* values, int64_t count) {
    std::transform(values, values + count, values, gate);
  }

  const T* weights;
  const T* bias;
  int64_t hidden;
  int64_t width;
  int64_t leading;
};

void run_recurrent(Node node, Call call) {
  const Recurrent op(node);
  const Recurrence recurrence(node);
  const Shape spans = Recurrence::spans_of(call.input(op.spans()), call.output().dims[0]);
  const int64_t hidden = call.output().dims[1];
  const int64_t width = recurrence.num_gates() * hidden;
  dispatch<Kind::kFloat>(call.output().dtype, [&]<class T>(T) {
    const auto in = [&](const sdk::Operand& operand) {
      return call.input(operand).elements<const T>();
    };
    const auto out = [&](size_t index) { return call.output(index).elements<T>(); };
    std::ranges::fill(out(0), 0);
    std::ranges::copy(in(op.first_state()), out(1).begin());
    std::ranges::copy(in(op.first_cell_state()), out(2).begin());
    const PlainMath<T> math{in(op.weights()).data(), in(op.bias()).data(), hidden, width,
                            recurrence.leading_gates() * hidden};
    Table<T> sums = filled<T>(std::ssize(spans) / 2 * width);
    const T* peepholes = call.inputs().has(op.peepholes()) ? in(op.peepholes()).data() : nullptr;
    recurrence.run<T>(math, {spans, hidden, in(op.terms()).data(), out(0).data(), out(1).data(),
                             out(2).data(), peepholes, sums.data()});
  });
}

Op recurrent(OpKind kind) {
  return {.name = op_name(kind),
          .inputs = {6, 7},
          .outputs = 3,
          .attributes =
              "cell gate_activation activation output_activation alphas betas clip "
              "reverse update_takes_new couple_gates",
          .flags = HXR_OP_HAS_MACS,
          .infer = infer_recurrent,
          .cost = recurrent_cost,
          .run = run_recurrent};
}

}  // namespace

Ops recurrent_ops() {
  return {recurrent(OpKind::kRecurrent), recurrent(OpKind::kGeneralRecurrent)};
}

}  // namespace hexrun::base
