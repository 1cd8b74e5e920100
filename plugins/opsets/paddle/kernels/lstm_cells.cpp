// Recovers every cell state of an LSTM from its hidden states, since `base` gives only the last.
#include "kernels/kernel.hpp"

namespace hexrun::paddle {
namespace {

using GateFunction = float (*)(float);

GateFunction gate_function(const Run& run, std::string_view attribute, std::string_view usual) {
  static const std::map<std::string_view, GateFunction> functions{
      {"sigmoid", [](float x) { return 1 / (1 + std::exp(-x)); }},
      {"tanh", [](float x) { return std::tanh(x); }},
      {"relu", [](float x) { return std::max(x, 0.0F); }},
      {"identity", [](float x) { return x; }}};
  const std::string_view name = run.string(attribute, usual);
  supported_if(functions.contains(name), "attribute '", attribute,
               "' must be sigmoid, tanh, relu or identity, but is '", name, "'");
  return functions.at(name);
}

/// The gates are the candidate, input, forget and output, and the peepholes are for the last three.
Signature infer_cells(const Operands& in) {
  const int64_t hidden = in.expect("Peepholes", HXR_F32, {3, kAny}).dims[1];
  const TensorView sums = in.expect("Sums", HXR_F32, {kAny, 4, hidden});
  in.expect("First", HXR_F32, {in.expect("Spans", HXR_I64, {kAny, 2}).dims[0], hidden});
  return {{"Out", {HXR_F32, {sums.dims[0], hidden}}}};
}

/// The hidden states are known by now, so each gate's sum lacks only its peephole term.
void run_cells(const Run& run) {
  const GateFunction gate = gate_function(run, "gate_activation", "sigmoid");
  const GateFunction candidate = gate_function(run, "candidate_activation", "tanh");
  const Shape shape = infer_cells(run).at("Out").shape;
  const int64_t hidden = shape[1];
  const Dims spans = run.tensor("Spans").elements<const int64_t>();
  const auto peepholes = run.floats("Peepholes");
  const bool is_reverse = run.flag("is_reverse");
  std::vector<float> cells(count_elements(shape));
  for (size_t sequence = 0; 2 * sequence < spans.size(); ++sequence) {
    sdk::stop_if_cancelled();
    const int64_t first = spans[2 * sequence];
    const int64_t length = spans[2 * sequence + 1];
    require(first >= 0 && length <= shape[0] - first, "a sequence of ", length, " rows from row ",
            first, " does not fit the input's ", shape[0], " rows");
    const float* before = run.floats("First").data() + sequence * hidden;
    for (int64_t step = 0; step < length; ++step) {
      const int64_t row = first + (is_reverse ? length - 1 - step : step);
      const float* sums = run.floats("Sums").data() + 4 * row * hidden;
      for (int64_t i = 0; i < hidden; ++i) {
        cells[row * hidden + i] =
            candidate(sums[i]) * gate(sums[hidden + i] + before[i] * peepholes[i]) +
            before[i] * gate(sums[2 * hidden + i] + before[i] * peepholes[hidden + i]);
      }
      before = cells.data() + row * hidden;
    }
  }
  run.emit("Out", shape, cells);
}

}  // namespace

Ops lstm_cells_kernels() {
  return {
      kernel<infer_cells, run_cells>("lstm_cells", 0),
  };
}

}  // namespace hexrun::paddle
