// Layers over sequences: `gru`, `lstm` and a convolution on ragged tensors, and `rnn` on padded
// ones.
#include <map>

#include "lowerings/context.hpp"

namespace hexrun::paddle {
namespace {

/// Paddle's first two gates are update and reset, and `base`'s are the other way round.
Value swap_gates(const LoweringContext& context, Value x, int64_t hidden) {
  return context.joined({context.sliced(x, 1, hidden, 2 * hidden), context.sliced(x, 1, 0, hidden),
                         context.sliced(x, 1, 2 * hidden, INT64_MAX)},
                        1);
}

/// The size of the state, for an input of rows and a weight with a row for each of its elements.
int64_t hidden_size(const LoweringContext& context) {
  const Value weight = context.in("Weight");
  require(context.in("Input").rank() == 2 && weight.rank() == 2,
          "inputs 'Input' and 'Weight' must be matrices, but are ", context.in("Input").type(),
          " and ", weight.type());
  supported_if(weight.type().has_shape(), "weights of an unknown shape are not implemented");
  return weight.shape()[0];
}

/// A GRU's weight is two matrices, one after the other: for the two gates, and for the candidate.
Values gru_matrices(const LoweringContext& context, int64_t hidden) {
  const Term flat = context.term("Weight").flat();
  const int64_t gate_weights = count_elements(Shape{2, hidden, hidden});
  return {context.reshaped(flat.sliced(0, 0, gate_weights), Shape{hidden, -1}),
          context.reshaped(flat.sliced(0, gate_weights, INT64_MAX), Shape{hidden, -1})};
}

Value spans_of(const LoweringContext& context) {
  return context.builder.node({.op = "lod_spans",
                               .inputs = {context.in("Input@lod"), context.term("Input").extent(0)},
                               .domain = "paddle"})[0];
}

Value first_state(const LoweringContext& context, std::string_view slot, Value spans,
                  int64_t hidden) {
  const Term zero = context.term("Input").number(0);
  return context.optional(slot)
             ? context.in(slot)
             : zero.with("expand", context.term(spans).extent(0).joined({zero.count(hidden)}));
}

Value gru(LoweringContext& context) {
  const Value x = context.in("Input");
  const int64_t hidden = hidden_size(context);
  const Value weights = context.joined(gru_matrices(context, hidden), 1);
  const Value zero = context.builder.scalar(0, x.dtype());
  const Value bias = context.optional("Bias")
                         ? context.reshaped(context.in("Bias"), Shape{1, -1})
                         : context.op("expand", {zero, context.builder.ints({1, 3 * hidden})});
  const Value spans = spans_of(context);
  const Value first = first_state(context, "H0", spans, hidden);
  return context.builder.node(
      {"recurrent",
       {swap_gates(context, x, hidden), swap_gates(context, weights, hidden),
        context.reshaped(swap_gates(context, bias, hidden), Shape{-1}), spans, first, first},
       {{"cell", std::string_view("gru_reset_first")},
        {"gate_activation", context.string("gate_activation", "sigmoid")},
        {"activation", context.string("activation", "tanh")},
        {"reverse", context.flag("is_reverse")},
        {"update_takes_new", !context.flag("origin_mode")}},
       3})[0];
}

/// One step, whose activations are given by number.
Value gru_unit(LoweringContext& context) {
  const auto activated = [&](const Term& sums, std::string_view attribute, int64_t usual) {
    constexpr std::array kNames{"", "sigmoid", "tanh", "relu"};
    const int64_t code = context.integer(attribute, usual);
    supported_if(code >= 0 && code < std::ssize(kNames), "attribute '", attribute,
                 "' must be from 0 to 3, but is ", code);
    return context.term(fused_activation(context, sums, kNames[code]));
  };
  const int64_t hidden = hidden_size(context);
  const Values matrices = gru_matrices(context, hidden);
  const Term terms =
      context.optional("Bias") ? context.term("Input") + context.in("Bias") : context.term("Input");
  const Term before = context.term("HiddenPrev");
  const Term gates = activated(terms.sliced(1, 0, 2 * hidden) + before.with("matmul", matrices[0]),
                               "gate_activation", 1);
  const Term update = gates.sliced(1, 0, hidden);
  const Term reset = gates.sliced(1, hidden, INT64_MAX) * before;
  const Term candidate = activated(
      terms.sliced(1, 2 * hidden, INT64_MAX) + reset.with("matmul", matrices[1]), "activation", 2);
  context.set("Gate", {gates.joined({candidate}, 1)});
  context.set("ResetHiddenPrev", {reset});
  return context.flag("origin_mode") ? candidate + update * (before - candidate)
                                     : before + update * (candidate - before);
}

/// `base` gives only the last cell states. All of them follow from the hidden states, cheaply.
Value every_cell(const LoweringContext& context, const Term& states, Value spans, Value peepholes,
                 int64_t hidden) {
  const bool is_reverse = context.flag("is_reverse");
  const Term rows = context
                        .helper("context_rows", {{"X", states}, {"X@lod", context.in("Input@lod")}},
                                {{"contextStart", is_reverse ? 1 : -1}, {"contextLength", 1}})
                        .flat();
  const Term is_first = states.extent(0).with("less_equal", rows);
  const Term starts = context.term(spans).picked(1, 0).unsqueezed({1});
  const Term sequences = starts.with("less_equal", states.positions(0))
                             .as(HXR_I64)
                             .reduced("reduce_sum", Shape{0}, false) -
                         1;
  const Term before = states.joined({first_state(context, "H0", spans, hidden)})
                          .gathered(0, is_first.select(sequences + states.extent(0), rows));
  const Term sums = context.term("Input") + before.with("matmul", context.in("Weight")) +
                    context.term("Bias").flat().sliced(0, 0, 4 * hidden);
  return context.helper("lstm_cells",
                        {{"Sums", sums.reshaped({sums.extent(0), sums.list({4, hidden})})},
                         {"Spans", spans},
                         {"First", first_state(context, "C0", spans, hidden)},
                         {"Peepholes", context.reshaped(peepholes, Shape{3, hidden})}},
                        {{"is_reverse", is_reverse},
                         {"gate_activation", context.string("gate_activation", "sigmoid")},
                         {"candidate_activation", context.string("candidate_activation", "tanh")}});
}

/// Paddle's gates are the candidate, input, forget and output. The peepholes follow the bias.
Value lstm(LoweringContext& context) {
  const int64_t hidden = hidden_size(context);
  const auto reordered = [&](const Term& x) {
    const int64_t last = x.rank() - 1;
    return x.sliced(last, hidden, 3 * hidden)
        .joined({x.sliced(last, 0, hidden), x.sliced(last, 3 * hidden, 4 * hidden)}, last);
  };
  const Term bias = context.term("Bias").flat();
  const bool peeps = context.flag("use_peepholes", true);
  const Term peepholes = peeps ? bias.sliced(0, 4 * hidden, INT64_MAX)
                               : bias.number(0).with("expand", bias.count(3 * hidden));
  const Value spans = spans_of(context);
  const Values operands{reordered(context.term("Input")),
                        reordered(context.term("Weight")),
                        reordered(bias),
                        spans,
                        first_state(context, "H0", spans, hidden),
                        first_state(context, "C0", spans, hidden),
                        peeps ? Value(peepholes) : Value()};
  const Value states =
      context.builder.node({"recurrent",
                            operands,
                            {{"cell", std::string_view("lstm")},
                             {"gate_activation", context.string("gate_activation", "sigmoid")},
                             {"activation", context.string("candidate_activation", "tanh")},
                             {"output_activation", context.string("cell_activation", "tanh")},
                             {"reverse", context.flag("is_reverse")}},
                            3})[0];
  if (context.is_wanted("Cell")) {
    context.set("Cell", {every_cell(context, context.term(states), spans, peepholes, hidden)});
  }
  return states;
}

/// A dense layer on each row's context. Beyond a sequence's ends are zeros, or rows that were
/// learnt.
Value sequence_conv(LoweringContext& context) {
  supported_if(context.integer("contextStride", 1) == 1,
               "attribute 'contextStride' is implemented only for 1, but is ",
               context.integer("contextStride", 1));
  context.pass_over({"PaddingData"});  // Unless it is trainable.
  const Term x = context.term("X");
  const Term rows = context.helper("context_rows", {{"X", x}, {"X@lod", context.in("X@lod")}},
                                   {{"contextStart", context.integer("contextStart", 0)},
                                    {"contextLength", context.integer("contextLength")}});
  const Term contexts =
      context.flag("paddingTrainable")
          ? x.joined({context.in("PaddingData")}).gathered(0, rows)
          : x.padded(0, x.count(0), x.count(1)).gathered(0, rows.with("min", x.extent(0)));
  return contexts.apply("flatten", {{"axis", 1}}).with("matmul", context.in("Filter"));
}

/// A stack of layers, each in one direction or two, on [time, batch, features].
class Rnn {
 public:
  explicit Rnn(LoweringContext& context)
      : context_(context),
        x_(context.in("Input")),
        weights_(context.list("WeightList")),
        first_states_(context.list("PreState")),
        directions_(context.flag("is_bidirec") ? 2 : 1),
        cells_(std::clamp<int64_t>(context.integer("num_layers", 1), 0, INT32_MAX) * directions_) {
    require(x_.rank() == 3, "input 'Input' must be [time, batch, features], but is ", x_.type());
    require(cells_ > 0 && std::ssize(weights_) == 4 * cells_,
            "input 'WeightList' must have 4 tensors for each of ", cells_,
            " cells, and at least one cell, but has ", weights_.size());
    require(first_states_.size() == (context.string("mode") == "LSTM" ? 2 : 1),
            "input 'PreState' must have 2 tensors for an LSTM and 1 otherwise, but has ",
            first_states_.size());
  }

  Value lower() {
    const Value time = context_.extents(x_, 0, 1);
    const Value batch = context_.extents(x_, 1, 2);
    const Value lengths = context_.optional("SequenceLength")
                              ? context_.cast(context_.in("SequenceLength"), HXR_I64)
                              : context_.op("expand", {time, batch});
    const Value starts = context_.op("mul", {context_.op("iota", {batch}), time});
    const Value spans =
        context_.joined({context_.aligned(starts, 0, 2), context_.aligned(lengths, 0, 2)}, 1);

    Value rows = context_.op("flatten", {context_.transposed(x_, {1, 0, 2})}, {{"axis", 2}});
    std::array<Values, 2> last_states;
    for (int64_t cell = 0; cell < cells_;) {
      Values outputs;
      for (int64_t direction = 0; direction < directions_; ++direction) {
        const Values results = run_cell(cell++, rows, spans);
        outputs.push_back(results[0]);
        for (const size_t kind : {0, 1}) {
          last_states[kind].push_back(context_.op("unsqueeze", {results[kind + 1]}, {{"axes", 0}}));
        }
      }
      rows = context_.joined(outputs, 1);
    }
    context_.set("State", {context_.joined(last_states[0]), context_.joined(last_states[1])});
    return context_.transposed(
        context_.reshaped(rows, context_.joined({batch, time, context_.extents(rows, 1, 2)})),
        {1, 0, 2});
  }

 private:
  /// The list has every cell's two matrices, and then every cell's two biases.
  Values run_cell(int64_t cell, Value rows, Value spans) const {
    static const std::map<std::string_view, std::string_view> kinds{
        {"LSTM", "lstm"}, {"GRU", "gru"}, {"RNN_TANH", "plain"}, {"RNN_RELU", "plain"}};
    const std::string_view mode = context_.string("mode");
    require(kinds.contains(mode),
            "attribute 'mode' must be LSTM, GRU, RNN_TANH or RNN_RELU, but is '", mode, "'");
    const auto matrix = [&](int64_t which) {
      return context_.transposed(weights_[2 * cell + which], {1, 0});
    };
    const auto bias = [&](int64_t which) { return weights_[2 * (cells_ + cell) + which]; };
    const auto state = [&](Value all) {
      return context_.op("squeeze", {context_.sliced(all, 0, cell, cell + 1)}, {{"axes", 0}});
    };
    return context_.builder.node(
        {"recurrent",
         {context_.op("add", {context_.op("matmul", {rows, matrix(0)}), bias(0)}), matrix(1),
          bias(1), spans, state(first_states_.front()), state(first_states_.back())},
         {{"cell", kinds.at(mode)},
          {"gate_activation", std::string_view("sigmoid")},
          {"activation", std::string_view(mode == "RNN_RELU" ? "relu" : "tanh")},
          {"reverse", cell % directions_ == 1}},
         3});
  }

  LoweringContext& context_;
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
          lowered("rnn", [](LoweringContext& context) { return Rnn(context).lower(); })};
}

}  // namespace hexrun::paddle
