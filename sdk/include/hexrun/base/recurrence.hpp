// The cells of the `base` operator `recurrent`, for its definition and for backends.
//
// Its inputs: the gates' terms from the input [rows, gates x hidden]; the recurrent weights
// [hidden, gates x hidden] and bias; each sequence's first row and length [sequences, 2]; and the
// first hidden and cell states [sequences, hidden]. Its outputs: each row's hidden state, which is
// 0 outside every sequence, and the last hidden and cell states.
#pragma once

#include "hexrun/sdk/graph.hpp"

namespace hexrun::base {

enum class Gate : uint8_t { kSigmoid, kTanh, kRelu, kIdentity };

enum class Cell : uint8_t {
  kPlain,
  kLstm,           ///< Gates: input, forget, candidate, output.
  kGru,            ///< Gates: reset, update, candidate. The reset applies after the product.
  kGruResetFirst,  ///< The same, but it applies to the state, before the product.
};

struct Recurrence {
  explicit Recurrence(sdk::Node node)
      : cell(choose<Cell>(node, "cell", {"plain", "lstm", "gru", "gru_reset_first"})),
        gate(activation_of(node, "gate_activation")),
        activation(activation_of(node, "activation")),
        reverse(node.flag("reverse")),
        update_takes_new(node.flag("update_takes_new")) {}

  int64_t num_gates() const { return std::array{1, 4, 3, 3}[static_cast<size_t>(cell)]; }

  /// The gates whose product reads the state as it is. Any other is a second product.
  int64_t leading_gates() const { return cell == Cell::kGruResetFirst ? 2 : num_gates(); }

  /// Throws unless the sequences lie in the rows, in order and apart.
  static void check_spans(Dims spans, int64_t rows) {
    int64_t free = 0;
    for (size_t i = 0; i < spans.size(); i += 2) {
      require(spans[i] >= free && spans[i] <= rows && spans[i + 1] >= 0 &&
                  spans[i + 1] <= rows - spans[i],
              "a sequence of ", spans[i + 1], " rows from row ", spans[i], " does not fit");
      free = spans[i] + spans[i + 1];
    }
  }

  template <class T>
  struct Sequence {
    int64_t length;
    int64_t hidden;
    const T* inputs;
    T* outputs;
    T* state;  ///< These two hold the first states, and then the last.
    T* memory;
    T* scratch;  ///< A float for each gate of each hidden unit.
  };

  /// `math.product(state, second, sums)` writes bias + state x weights for the leading gates, or
  /// for the last if `second`. `math.activate(gate, values, count)` works in place.
  template <class T, class Math>
  void run(const Math& math, const Sequence<T>& sequence) const {
    const int64_t hidden = sequence.hidden;
    for (int64_t step = 0; step < sequence.length; ++step) {
      const int64_t row = reverse ? sequence.length - 1 - step : step;
      const T* terms = sequence.inputs + row * num_gates() * hidden;
      math.product(sequence.state, false, sequence.scratch);
      const int64_t summed = (num_gates() == 3 ? 2 : num_gates()) * hidden;
      std::transform(terms, terms + summed, sequence.scratch, sequence.scratch, std::plus());
      if (cell == Cell::kPlain) {
        math.activate(activation, sequence.scratch, hidden);
        std::copy_n(sequence.scratch, hidden, sequence.state);
      } else if (cell == Cell::kLstm) {
        step_lstm(math, sequence);
      } else {
        step_gru(math, sequence, terms + summed);
      }
      std::copy_n(sequence.state, hidden, sequence.outputs + row * hidden);
    }
  }

  Cell cell;
  Gate gate;
  Gate activation;
  bool reverse;
  bool update_takes_new;  ///< A GRU's update gate weighs the candidate, and not the old state.

 private:
  template <class Choice>
  static Choice choose(sdk::Node node, std::string_view attribute,
                       std::initializer_list<std::string_view> names) {
    const auto* found = std::ranges::find(names, node.string(attribute));
    supported_if(found != names.end(), "the ", attribute, " '", node.string(attribute),
                 "' is not implemented");
    return static_cast<Choice>(found - names.begin());
  }

  static Gate activation_of(sdk::Node node, std::string_view attribute) {
    return choose<Gate>(node, attribute, {"sigmoid", "tanh", "relu", "identity"});
  }

  template <class T, class Math>
  void step_lstm(const Math& math, const Sequence<T>& sequence) const {
    const int64_t hidden = sequence.hidden;
    T* input = sequence.scratch;
    const T* forget = input + hidden;
    T* candidate = input + 2 * hidden;
    T* output = input + 3 * hidden;
    math.activate(gate, input, 2 * hidden);
    math.activate(activation, candidate, hidden);
    math.activate(gate, output, hidden);
    for (int64_t i = 0; i < hidden; ++i) {
      sequence.state[i] = sequence.memory[i] =
          forget[i] * sequence.memory[i] + input[i] * candidate[i];
    }
    math.activate(activation, sequence.state, hidden);
    std::transform(output, output + hidden, sequence.state, sequence.state, std::multiplies());
  }

  template <class T, class Math>
  void step_gru(const Math& math, const Sequence<T>& sequence, const T* terms) const {
    const int64_t hidden = sequence.hidden;
    T* reset = sequence.scratch;
    const T* update = reset + hidden;
    T* candidate = reset + 2 * hidden;
    math.activate(gate, reset, 2 * hidden);
    if (cell == Cell::kGruResetFirst) {
      std::transform(reset, reset + hidden, sequence.state, reset, std::multiplies());
      math.product(reset, true, candidate);
    } else {
      std::transform(reset, reset + hidden, candidate, candidate, std::multiplies());
    }
    std::transform(terms, terms + hidden, candidate, candidate, std::plus());
    math.activate(activation, candidate, hidden);
    for (int64_t i = 0; i < hidden; ++i) {
      const T kept = update_takes_new ? 1 - update[i] : update[i];
      sequence.state[i] = kept * sequence.state[i] + (1 - kept) * candidate[i];
    }
  }
};

}  // namespace hexrun::base
