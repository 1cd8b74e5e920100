// RNN, GRU and LSTM. Each direction becomes one matmul for the inputs of all the steps, and then
// one `recurrent` node of `base`.
#include <cctype>
#include <cmath>

#include "operands.hpp"

namespace hexrun::onnx {
namespace {

enum RnnInput : uint8_t {
  kX,
  kInputWeights,
  kWeights,
  kBias,
  kLengths,
  kState,
  kMemory,
  kPeepholes
};

struct Cell {
  std::string_view name;
  Shape gates;  ///< For each of `base`'s gates, ONNX's place for it.
  std::vector<std::string_view> activations;
};

struct Activation {
  std::string_view onnx_name;  ///< In lower case: exporters vary.
  std::string_view name;
  std::optional<double> alpha;  ///< Defaults, of the parameters that it takes.
  std::optional<double> beta;
  bool is_general = false;  ///< `recurrent` does not take it, and `general_recurrent` does.
};

constexpr double kNoDefault = NAN;

constexpr std::array<Activation, 11> kActivations{{
    {"sigmoid", "sigmoid"},
    {"tanh", "tanh"},
    {"relu", "relu"},
    {"leakyrelu", "leaky_relu", 0.01},
    {"hardsigmoid", "hard_sigmoid", 0.2, 0.5},
    {"affine", "affine", 1, 0, true},
    {"thresholdedrelu", "thresholded_relu", 1, {}, true},
    {"scaledtanh", "scaled_tanh", kNoDefault, kNoDefault, true},
    {"elu", "elu", 1, {}, true},
    {"softsign", "softsign", {}, {}, true},
    {"softplus", "softplus", {}, {}, true},
}};

/// Returns the activations of all the directions. Each one that has a parameter takes the next
/// number from the node's list.
std::vector<Activation> activations_of(Node node, const Cell& cell, int64_t directions) {
  const size_t count = cell.activations.size() * directions;
  const size_t listed = node.has("activations") ? node.strings("activations").size() : count;
  require(listed >= count, "attribute 'activations' must list ", count, " activations, but lists ",
          listed);
  std::array<size_t, 2> taken{};
  const auto take = [&](std::optional<double>& parameter, std::string_view list, size_t& next) {
    if (parameter && node.has(list) && next < node.floats(list).size()) {
      parameter = node.floats(list)[next++];
    }
    require(!std::isnan(parameter.value_or(0)), "attribute '", list,
            "' lacks a number for an activation that has no default");
  };
  std::vector<Activation> all;
  for (size_t i = 0; i < count; ++i) {
    const std::string_view given = node.has("activations")
                                       ? node.strings("activations")[i]
                                       : cell.activations[i % cell.activations.size()];
    const auto* known = std::ranges::find_if(kActivations, [&](const Activation& row) {
      return std::ranges::equal(row.onnx_name, given, {}, {},
                                [](unsigned char letter) { return std::tolower(letter); });
    });
    supported_if(known != kActivations.end(), "the activation '", given, "' is not implemented");
    all.push_back(*known);
    take(all.back().alpha, "activation_alpha", taken[0]);
    take(all.back().beta, "activation_beta", taken[1]);
  }
  return all;
}

class RecurrentLayer {
 public:
  RecurrentLayer(Node node, Builder builder, Cell cell)
      : node_(node),
        builder_(builder),
        cell_(std::move(cell)),
        batch_first_(node.flag("layout")),
        direction_(node.string("direction", "forward")),
        directions_(direction_ == "bidirectional" ? 2 : 1),
        x_(batch_first_ ? operand(kX, 3) : operand(kX, 3).transposed({1, 0, 2})),
        hidden_(operand(kWeights, 3).extent(2)) {
    require(directions_ == 2 || direction_ == "forward" || direction_ == "reverse",
            "attribute 'direction' must be forward, reverse or bidirectional, but is '", direction_,
            "'");
    const Dims shape = node.input(kWeights).shape();
    require(
        !all_known(shape) ||
            (shape[0] == directions_ && shape[2] == node.integer("hidden_size", shape[2])),
        "the recurrent weights must be [", directions_,
        ", gates x hidden_size, hidden_size] for the node's direction and hidden_size, but are ",
        shape);
  }

  /// Each output concatenates the directions' results, along an axis that is added for that.
  Values lower() const {
    const Term steps = x_.extent(1);
    const Term batch = x_.extent(0);
    const Term rows = x_.reshaped({batch * steps, x_.extent(2)});

    const Term lengths =
        node_.input(kLengths) ? operand(kLengths, 1).as(HXR_I64) : steps.with("expand", batch);

    std::array<Values, 3> parts;
    for (int64_t direction = 0; direction < directions_; ++direction) {
      const Values results = run(direction, rows, lengths);
      const Term all = Term(builder_, results[0]).reshaped({batch, steps, hidden_}).unsqueezed({2});
      parts[0].push_back(batch_first_ ? all : all.transposed({1, 2, 0, 3}));
      for (const size_t i : {1, 2}) {
        parts[i].push_back(Term(builder_, results[i]).unsqueezed({state_axis()}));
      }
    }
    const auto joined = [&](const Values& each, int64_t axis) {
      return directions_ == 1 ? each[0] : builder_.op("concat", each, {{"axis", axis}});
    };
    return {joined(parts[0], state_axis() + 1), joined(parts[1], state_axis()),
            joined(parts[2], state_axis())};
  }

 private:
  int64_t state_axis() const { return batch_first_ ? 1 : 0; }

  Term operand(RnnInput index, int64_t rank) const {
    require(node_.input(index).rank() == rank, "input ", +index, " must have rank ", rank,
            ", but is ", node_.input(index).type());
    return {builder_, node_.input(index)};
  }

  /// Returns one of the `count` slices along an axis. The reshape checks that the axis has that
  /// many.
  Term one_of(int64_t count, const Term& all, int64_t index, int64_t axis = 0) const {
    return all
        .reshaped({all.extents(0, axis), builder_.ints({count}), all.extents(axis + 1, all.rank())})
        .sliced(axis, index, index + 1)
        .apply("squeeze", {{"axes", axis}});
  }

  Term part(const Term& all, int64_t direction, int64_t axis = 0) const {
    return one_of(directions_, all, direction, axis);
  }

  /// Reorders the gates, which are equal parts of the first axis.
  Term reordered(const Term& stacked, const Shape& order) const {
    const Term rest = stacked.extents(1, stacked.rank());
    return stacked.reshaped({builder_.ints({std::ssize(order)}), hidden_, rest})
        .with("gather", builder_.ints(order), {{"axis", 0}})
        .reshaped({stacked.apply("shape")});
  }

  Term weights(RnnInput index, int64_t direction) const {
    return reordered(part(operand(index, 3), direction), cell_.gates).transposed({1, 0});
  }

  /// Returns the input bias and the recurrent bias.
  std::pair<Term, Term> biases(int64_t direction) const {
    const Term width = hidden_ * static_cast<double>(cell_.gates.size());
    if (!node_.input(kBias)) {
      const Term zeros = x_.number(0).with("expand", width);
      return {zeros, zeros};
    }
    const Term both = part(operand(kBias, 2), direction).reshaped({builder_.ints({2}), width});
    return {reordered(one_of(2, both, 0), cell_.gates), reordered(one_of(2, both, 1), cell_.gates)};
  }

  /// A sequence of length 0 ends with states of 0, as in ONNX Runtime.
  Term is_empty() const { return operand(kLengths, 1).with("equal", 0).unsqueezed({1}); }

  Term first_state(RnnInput index, int64_t direction) const {
    if (node_.input(index)) {
      const Term given = part(operand(index, 3), direction, state_axis());
      return node_.input(kLengths) ? is_empty().select(x_.number(0), given) : given;
    }
    return x_.number(0).with("expand", x_.extent(0).with("concat", hidden_, {{"axis", 0}}));
  }

  sdk::Attributes attributes(int64_t direction) const {
    const std::vector<Activation> all = activations_of(node_, cell_, directions_);
    const size_t count = cell_.activations.size();
    sdk::Attributes list{{"cell", cell_.name},
                         {"reverse", direction == 1 || direction_ == "reverse"},
                         {"clip", node_.real("clip", INFINITY)},
                         {"couple_gates", node_.flag("input_forget")}};
    std::vector<double> alphas;
    std::vector<double> betas;
    for (const char* role : {"gate_activation", "activation", "output_activation"}) {
      const Activation& one = all[direction * count + std::min(alphas.size(), count - 1)];
      list.emplace_back(role, one.name);
      alphas.push_back(one.alpha.value_or(0));
      betas.push_back(one.beta.value_or(0));
    }
    list.emplace_back("alphas", alphas);
    list.emplace_back("betas", betas);
    return list;
  }

  Values run(int64_t direction, const Term& rows, const Term& lengths) const {
    const auto [input_bias, bias] = biases(direction);
    const Value peepholes =
        node_.input(kPeepholes)
            ? Value(reordered(part(operand(kPeepholes, 2), direction), {0, 2, 1}))
            : Value();
    const bool is_general =
        std::ranges::any_of(activations_of(node_, cell_, directions_), &Activation::is_general);
    return builder_.node(
        {is_general ? "general_recurrent" : "recurrent",
         {rows.with("matmul", weights(kInputWeights, direction)) + input_bias,
          weights(kWeights, direction), bias, lengths, first_state(kState, direction),
          first_state(kMemory, direction), peepholes},
         attributes(direction),
         3});
  }

  Node node_;
  Builder builder_;
  Cell cell_;
  bool batch_first_;
  std::string_view direction_;
  int64_t directions_;
  Term x_;  ///< [batch, steps, features]
  Term hidden_;
};

Values lower_rnn(Node node, Builder builder) {
  return RecurrentLayer(node, builder, {"plain", {0}, {"Tanh"}}).lower();
}

Values lower_gru(Node node, Builder builder) {
  const char* name = node.flag("linear_before_reset") ? "gru" : "gru_reset_first";
  return RecurrentLayer(node, builder, {name, {1, 0, 2}, {"Sigmoid", "Tanh"}}).lower();
}

Values lower_lstm(Node node, Builder builder) {
  return RecurrentLayer(node, builder, {"lstm", {0, 2, 3, 1}, {"Sigmoid", "Tanh", "Tanh"}}).lower();
}

}  // namespace

Ops recurrent_ops() {
  return {
      {.name = "RNN",
       .since = 7,
       .inputs = {3, 6},
       .outputs = {1, 2},
       .attributes =
           "activation_alpha activation_beta activations clip direction hidden_size layout",
       .lower = lower_rnn},
      {.name = "GRU",
       .since = 7,
       .inputs = {3, 6},
       .outputs = {1, 2},
       .attributes = "activation_alpha activation_beta activations clip direction hidden_size "
                     "layout linear_before_reset",
       .lower = lower_gru},
      {.name = "LSTM",
       .since = 7,
       .inputs = {3, 8},
       .outputs = {1, 3},
       .attributes = "activation_alpha activation_beta activations clip direction hidden_size "
                     "layout input_forget",
       .lower = lower_lstm},
  };
}

}  // namespace hexrun::onnx
