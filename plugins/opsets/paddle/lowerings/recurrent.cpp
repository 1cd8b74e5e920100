// Layers over sequences: `gru`, `lstm` and a convolution on ragged tensors, and `rnn` on padded
// ones.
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

/// The size of the state, for an input of rows and a weight with a row for each of its elements.
int64_t hidden_size(const Site& site) {
  const Value weight = site.in("Weight");
  require(site.in("Input").rank() == 2 && weight.rank() == 2,
          "inputs 'Input' and 'Weight' must be matrices, but are ", site.in("Input").type(), " and ", weight.type());
  supported_if(weight.type().has_shape(), "weights of an unknown shape are not implemented");
  return weight.shape()[0];
}

/// A GRU's weight is two matrices, one after the other: for the two gates, and for the candidate.
Values gru_matrices(const Site& site, int64_t hidden) {
  const Term flat = site.term("Weight").flat();
  const int64_t gate_weights = count_elements(Shape{2, hidden, hidden});
  return {site.reshaped(flat.sliced(0, 0, gate_weights), Shape{hidden, -1}),
          site.reshaped(flat.sliced(0, gate_weights, INT64_MAX), Shape{hidden, -1})};
}

Value spans_of(const Site& site) {
  return site.builder.node({.op = "lod_spans",
                            .inputs = {site.in("Input@lod"), site.term("Input").extent(0)},
                            .domain = "paddle"})[0];
}

Value first_state(const Site& site, std::string_view slot, Value spans, int64_t hidden) {
  const Term zero = site.term("Input").number(0);
  return site.optional(slot)
             ? site.in(slot)
             : zero.with("expand", site.term(spans).extent(0).joined({zero.count(hidden)}));
}

Value gru(Site& site) {
  const Value x = site.in("Input");
  const int64_t hidden = hidden_size(site);
  const Value weights = site.joined(gru_matrices(site, hidden), 1);
  const Value zero = site.builder.scalar(0, x.dtype());
  const Value bias = site.optional("Bias")
                         ? site.reshaped(site.in("Bias"), Shape{1, -1})
                         : site.op("expand", {zero, site.builder.ints({1, 3 * hidden})});
  const Value spans = spans_of(site);
  const Value first = first_state(site, "H0", spans, hidden);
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

/// One step, whose activations are given by number.
Value gru_unit(Site& site) {
  const auto activated = [&](const Term& sums, std::string_view attribute, int64_t usual) {
    constexpr std::array kNames{"", "sigmoid", "tanh", "relu"};
    const int64_t code = site.integer(attribute, usual);
    supported_if(code >= 0 && code < std::ssize(kNames), "attribute '", attribute, "' must be from 0 to 3, but is ", code);
    return site.term(fused_activation(site, sums, kNames[code]));
  };
  const int64_t hidden = hidden_size(site);
  const Values matrices = gru_matrices(site, hidden);
  const Term terms =
      site.optional("Bias") ? site.term("Input") + site.in("Bias") : site.term("Input");
  const Term before = site.term("HiddenPrev");
  const Term gates = activated(terms.sliced(1, 0, 2 * hidden) + before.with("matmul", matrices[0]),
                               "gate_activation", 1);
  const Term update = gates.sliced(1, 0, hidden);
  const Term reset = gates.sliced(1, hidden, INT64_MAX) * before;
  const Term candidate = activated(
      terms.sliced(1, 2 * hidden, INT64_MAX) + reset.with("matmul", matrices[1]), "activation", 2);
  site.set("Gate", {gates.joined({candidate}, 1)});
  site.set("ResetHiddenPrev", {reset});
  return site.flag("origin_mode") ? candidate + update * (before - candidate)
                                  : before + update * (candidate - before);
}

/// `base` gives only the last cell states. All of them follow from the hidden states, cheaply.
Value every_cell(const Site& site, const Term& states, Value spans, Value peepholes,
                 int64_t hidden) {
  const bool is_reverse = site.flag("is_reverse");
  const Term rows = site.helper("context_rows", {{"X", states}, {"X@lod", site.in("Input@lod")}},
                                {{"contextStart", is_reverse ? 1 : -1}, {"contextLength", 1}})
                        .flat();
  const Term is_first = states.extent(0).with("less_equal", rows);
  const Term starts = site.term(spans).picked(1, 0).unsqueezed({1});
  const Term sequences = starts.with("less_equal", states.positions(0))
                             .as(HXR_I64)
                             .reduced("reduce_sum", Shape{0}, false) -
                         1;
  const Term before = states.joined({first_state(site, "H0", spans, hidden)})
                          .gathered(0, is_first.select(sequences + states.extent(0), rows));
  const Term sums = site.term("Input") + before.with("matmul", site.in("Weight")) +
                    site.term("Bias").flat().sliced(0, 0, 4 * hidden);
  return site.helper("lstm_cells",
                     {{"Sums", sums.reshaped({sums.extent(0), sums.list({4, hidden})})},
                      {"Spans", spans},
                      {"First", first_state(site, "C0", spans, hidden)},
                      {"Peepholes", site.reshaped(peepholes, Shape{3, hidden})}},
                     {{"is_reverse", is_reverse},
                      {"gate_activation", site.string("gate_activation", "sigmoid")},
                      {"candidate_activation", site.string("candidate_activation", "tanh")}});
}

/// Paddle's gates are the candidate, input, forget and output. The peepholes follow the bias.
Value lstm(Site& site) {
  const int64_t hidden = hidden_size(site);
  const auto reordered = [&](const Term& x) {
    const int64_t last = x.rank() - 1;
    return x.sliced(last, hidden, 3 * hidden)
        .joined({x.sliced(last, 0, hidden), x.sliced(last, 3 * hidden, 4 * hidden)}, last);
  };
  const Term bias = site.term("Bias").flat();
  const bool peeps = site.flag("use_peepholes", true);
  const Term peepholes = peeps ? bias.sliced(0, 4 * hidden, INT64_MAX)
                               : bias.number(0).with("expand", bias.count(3 * hidden));
  const Value spans = spans_of(site);
  const Values operands{reordered(site.term("Input")),
                        reordered(site.term("Weight")),
                        reordered(bias),
                        spans,
                        first_state(site, "H0", spans, hidden),
                        first_state(site, "C0", spans, hidden),
                        peeps ? Value(peepholes) : Value()};
  const Value states =
      site.builder.node({"recurrent",
                         operands,
                         {{"cell", std::string_view("lstm")},
                          {"gate_activation", site.string("gate_activation", "sigmoid")},
                          {"activation", site.string("candidate_activation", "tanh")},
                          {"output_activation", site.string("cell_activation", "tanh")},
                          {"reverse", site.flag("is_reverse")}},
                         3})[0];
  if (site.is_wanted("Cell")) {
    site.set("Cell", {every_cell(site, site.term(states), spans, peepholes, hidden)});
  }
  return states;
}

/// A dense layer on each row's context. Beyond a sequence's ends are zeros, or rows that were
/// learnt.
Value sequence_conv(Site& site) {
  supported_if(site.integer("contextStride", 1) == 1, "attribute 'contextStride' is implemented only for 1, but is ", site.integer("contextStride", 1));
  site.pass_over({"PaddingData"});  // Unless it is trainable.
  const Term x = site.term("X");
  const Term rows = site.helper("context_rows", {{"X", x}, {"X@lod", site.in("X@lod")}},
                                {{"contextStart", site.integer("contextStart", 0)},
                                 {"contextLength", site.integer("contextLength")}});
  const Term contexts =
      site.flag("paddingTrainable")
          ? x.joined({site.in("PaddingData")}).gathered(0, rows)
          : x.padded(0, x.count(0), x.count(1)).gathered(0, rows.with("min", x.extent(0)));
  return contexts.apply("flatten", {{"axis", 1}}).with("matmul", site.in("Filter"));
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
    require(x_.rank() == 3, "input 'Input' must be [time, batch, features], but is ", x_.type());
    require(cells_ > 0 && std::ssize(weights_) == 4 * cells_, "input 'WeightList' must have 4 tensors for each of ", cells_, " cells, and at least one cell, but has ", weights_.size());
    require(first_states_.size() == (site.string("mode") == "LSTM" ? 2 : 1), "input 'PreState' must have 2 tensors for an LSTM and 1 otherwise, but has ", first_states_.size());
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
    require(kinds.contains(mode), "attribute 'mode' must be LSTM, GRU, RNN_TANH or RNN_RELU, but is '", mode, "'");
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
  return {lowered("gru", gru, "Hidden"), lowered("gru_unit", gru_unit, "Hidden"),
          lowered("lstm", lstm, "Hidden"), lowered("sequence_conv", sequence_conv),
          lowered("rnn", [](Site& site) { return Rnn(site).lower(); })};
}

}  // namespace hexrun::paddle
