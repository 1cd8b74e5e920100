// Recurrent layers: `gru` on ragged tensors, and `rnn` on padded ones.
#include <map>

#include "lowerings/site.hpp"

namespace hexrun::paddle {
namespace {

/// Paddle's first two gates are update and reset, and `base`'s are the other way round.
Value swap_gates(const Site& site, Value x, int64_t hidden) {
  return site.joined({site.sliced(x, 1, hidden, 2 * hidden), site.sliced(x, 1, 0, hidden),
                      site.sliced(x, 1, 2 * hidden, INT64_MAX)},
                     1);
}

Value gru(Site& site) {
  const Value x = site.in("Input");
  const Value stored = site.in("Weight");
  require(x.rank() == 2 && stored.rank() == 2, "its input and its weight must be matrices");
  supported_if(stored.type().has_shape(), "weights of an unknown shape are not implemented");
  const int64_t hidden = stored.shape()[0];
  // The weight is two matrices, one after the other: for the two gates, and for the candidate.
  const Value flat = site.reshaped(stored, Shape{-1});
  const int64_t gate_weights = count_elements(Shape{2, hidden, hidden});
  const Value weights =
      site.joined({site.reshaped(site.sliced(flat, 0, 0, gate_weights), Shape{hidden, -1}),
                   site.reshaped(site.sliced(flat, 0, gate_weights, INT64_MAX), Shape{hidden, -1})},
                  1);
  const Value zero = site.builder.scalar(0, x.dtype());
  const Value bias = site.optional("Bias")
                         ? site.reshaped(site.in("Bias"), Shape{1, -1})
                         : site.op("expand", {zero, site.builder.ints({1, 3 * hidden})});
  const Value spans = site.builder.node({.op = "lod_spans",
                                         .inputs = {site.in("Input@lod"), site.extents(x, 0, 1)},
                                         .domain = "paddle"})[0];
  const Value first =
      site.optional("H0")
          ? site.in("H0")
          : site.op("expand",
                    {zero, site.joined({site.extents(spans, 0, 1), site.builder.ints({hidden})})});
  return site.builder.node(
      {"recurrent",
       {swap_gates(site, x, hidden), swap_gates(site, weights, hidden),
        site.reshaped(swap_gates(site, bias, hidden), Shape{-1}), spans, first, first},
       {{"cell", std::string_view("gru_reset_first")},
        {"gate_activation", site.string("gate_activation", "sigmoid")},
        {"activation", site.string("activation", "tanh")},
        {"reverse", site.flag("is_reverse")},
        {"update_takes_new", !site.flag("origin_mode")}},
       3})[0];
}

/// A stack of layers, each in one direction or two, on [time, batch, features].
class Rnn {
 public:
  explicit Rnn(Site& site)
      : site_(site),
        x_(site.in("Input")),
        weights_(site.list("WeightList")),
        first_states_(site.list("PreState")),
        directions_(site.flag("is_bidirec") ? 2 : 1),
        cells_(std::clamp<int64_t>(site.integer("num_layers", 1), 0, INT32_MAX) * directions_) {
    require(x_.rank() == 3, "its input must have rank 3, but is ", x_.type());
    require(cells_ > 0 && std::ssize(weights_) == 4 * cells_, "it has ", weights_.size(),
            " weights for ", cells_, " cells, and each needs 4");
    require(first_states_.size() == (site.string("mode") == "LSTM" ? 2 : 1), "it has ",
            first_states_.size(), " first states");
  }

  Value lower() {
    const Value time = site_.extents(x_, 0, 1);
    const Value batch = site_.extents(x_, 1, 2);
    const Value lengths = site_.optional("SequenceLength")
                              ? site_.cast(site_.in("SequenceLength"), HXR_I64)
                              : site_.op("expand", {time, batch});
    const Value starts = site_.op("mul", {site_.op("iota", {batch}), time});
    const Value spans =
        site_.joined({site_.aligned(starts, 0, 2), site_.aligned(lengths, 0, 2)}, 1);

    Value rows = site_.op("flatten", {site_.transposed(x_, {1, 0, 2})}, {{"axis", 2}});
    std::array<Values, 2> last_states;
    for (int64_t cell = 0; cell < cells_;) {
      Values outputs;
      for (int64_t direction = 0; direction < directions_; ++direction) {
        const Values results = run_cell(cell++, rows, spans);
        outputs.push_back(results[0]);
        for (const size_t kind : {0, 1}) {
          last_states[kind].push_back(site_.op("unsqueeze", {results[kind + 1]}, {{"axes", 0}}));
        }
      }
      rows = site_.joined(outputs, 1);
    }
    site_.set("State", {site_.joined(last_states[0]), site_.joined(last_states[1])});
    return site_.transposed(
        site_.reshaped(rows, site_.joined({batch, time, site_.extents(rows, 1, 2)})), {1, 0, 2});
  }

 private:
  /// The list has every cell's two matrices, and then every cell's two biases.
  Values run_cell(int64_t cell, Value rows, Value spans) const {
    static const std::map<std::string_view, std::string_view> kinds{
        {"LSTM", "lstm"}, {"GRU", "gru"}, {"RNN_TANH", "plain"}, {"RNN_RELU", "plain"}};
    const std::string_view mode = site_.string("mode");
    require(kinds.contains(mode), "its mode '", mode, "' is unknown");
    const auto matrix = [&](int64_t which) {
      return site_.transposed(weights_[2 * cell + which], {1, 0});
    };
    const auto bias = [&](int64_t which) { return weights_[2 * (cells_ + cell) + which]; };
    const auto state = [&](Value all) {
      return site_.op("squeeze", {site_.sliced(all, 0, cell, cell + 1)}, {{"axes", 0}});
    };
    return site_.builder.node(
        {"recurrent",
         {site_.op("add", {site_.op("matmul", {rows, matrix(0)}), bias(0)}), matrix(1), bias(1),
          spans, state(first_states_.front()), state(first_states_.back())},
         {{"cell", kinds.at(mode)},
          {"gate_activation", std::string_view("sigmoid")},
          {"activation", std::string_view(mode == "RNN_RELU" ? "relu" : "tanh")},
          {"reverse", cell % directions_ == 1}},
         3});
  }

  Site& site_;
  Value x_;
  Values weights_;
  Values first_states_;
  int64_t directions_;
  int64_t cells_;
};

}  // namespace

Ops recurrent_ops() {
  return {lowered("gru", gru, "Hidden"),
          lowered("rnn", [](Site& site) { return Rnn(site).lower(); })};
}

}  // namespace hexrun::paddle
