// `recurrent`: the time loop of an LSTM, a GRU or a plain RNN. The frontends multiply all the
// inputs by their weights beforehand, in one `matmul`.
#include "checks.hpp"
#include "hexrun/base/recurrence.hpp"

namespace hexrun::base {
namespace {

using enum Recurrence::Operand;

Types infer_recurrent(Node node, Inputs inputs) {
  require_kind(inputs[kTerms], Kind::kFloat);
  require(inputs[kWeights].rank == 2 && inputs[kSpans].rank > 0,
          "the recurrent weights must be a matrix and the sequence spans a list, but they are ", inputs[kWeights], " and ", inputs[kSpans]);
  const int64_t hidden = inputs[kWeights].dims[0];
  const int64_t width = count_elements(Shape{Recurrence(node).num_gates(), hidden});
  const int64_t sequences = inputs[kSpans].dims[0];
  const auto expect = [&](Recurrence::Operand operand, std::string_view name, const Shape& shape) {
    const TensorView expected(operand == kSpans ? HXR_I64 : inputs[kTerms].dtype, shape);
    require(inputs[operand].dtype == expected.dtype && may_match(inputs[operand].shape(), shape),
            "the ", name, " must be ", expected, ", but is ", inputs[operand]);
  };
  expect(kTerms, "input", {HXR_UNKNOWN, width});
  expect(kWeights, "recurrent weight matrix", {hidden, width});
  expect(kBias, "bias", {width});
  expect(kSpans, "list of sequence spans", inputs[kSpans].rank == 1 ? Shape{sequences} : Shape{sequences, 2});
  expect(kState, "initial hidden state", {sequences, hidden});
  expect(kMemory, "initial cell state", {sequences, hidden});
  if (inputs.has(kPeepholes)) {
    expect(kPeepholes, "list of peephole weights", {count_elements(Shape{3, hidden})});
  }
  const Type state(inputs[kTerms].dtype, {sequences, hidden});
  return {{state.dtype, {inputs[kTerms].dims[0], hidden}}, state, state};
}

Cost recurrent_cost(Node node, Inputs inputs, const TensorView& output) {
  return {static_cast<uint64_t>(output.dims[0]) * inputs[kWeights].size(),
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
  const Recurrence recurrence(node);
  const Shape spans = Recurrence::spans_of(call.input(kSpans), call.output().dims[0]);
  const int64_t hidden = call.output().dims[1];
  const int64_t width = recurrence.num_gates() * hidden;
  dispatch<Kind::kFloat>(call.output().dtype, [&]<class T>(T) {
    const auto in = [&](Recurrence::Operand operand) {
      return call.input(operand).elements<const T>();
    };
    const auto out = [&](size_t index) { return call.output(index).elements<T>(); };
    std::ranges::fill(out(0), 0);
    std::ranges::copy(in(kState), out(1).begin());
    std::ranges::copy(in(kMemory), out(2).begin());
    const PlainMath<T> math{in(kWeights).data(), in(kBias).data(), hidden, width,
                            recurrence.leading_gates() * hidden};
    Table<T> sums = filled<T>(std::ssize(spans) / 2 * width);
    const T* peepholes = call.inputs().has(kPeepholes) ? in(kPeepholes).data() : nullptr;
    recurrence.run<T>(math, {spans, hidden, in(kTerms).data(), out(0).data(), out(1).data(),
                             out(2).data(), peepholes, sums.data()});
  });
}

Op recurrent(const char* name) {
  return {.name = name,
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

Ops recurrent_ops() { return {recurrent("recurrent"), recurrent("general_recurrent")}; }

}  // namespace hexrun::base
