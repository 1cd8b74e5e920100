#include "partition/lengths.hpp"

#include <ranges>
#include <unordered_set>

#include "ir/inference.hpp"

namespace hexrun::core {
namespace {

using ValueSet = std::unordered_set<const Value*>;

Values inputs_of(const Node& node) {
  Values inputs = node.inputs();
  std::erase(inputs, nullptr);
  return inputs;
}

bool reads_elements(const Node& node) { return !node.has_flag(HXR_OP_READS_ONLY_SHAPES); }

/// The outputs of the nodes that the host could evaluate before all others. Its kernels are slow,
/// so they must not read the elements of a float input, which may be the cache itself.
ValueSet find_evaluable(const Graph& graph) {
  ValueSet evaluable;
  for (const Node& node : graph.nodes()) {
    const auto is_at_hand = [&](const Value* input) {
      if (input->producer() != nullptr) {
        return evaluable.contains(input);
      }
      return input->is_constant() || !is_float(input->known.dtype) || !reads_elements(node);
    };
    if (std::ranges::all_of(inputs_of(node), is_at_hand) && node.pin.empty() &&
        !node.has_flag(HXR_OP_HAS_MACS | HXR_OP_DATA_SIZED) && can_evaluate(node)) {
      evaluable.insert(node.outputs().begin(), node.outputs().end());
    }
  }
  return evaluable;
}

bool makes_any(const Node& node, const ValueSet& values) {
  return std::ranges::any_of(node.outputs(), [&](auto* output) { return values.contains(output); });
}

/// The growing inputs of the graph's nodes, and all whose elements those are computed from.
ValueSet find_growing(const Graph& graph, const ValueSet& evaluable) {
  ValueSet growing;
  for (const Node& node : graph.nodes() | std::views::reverse) {
    const bool passes_on =
        makes_any(node, growing) && makes_any(node, evaluable) && reads_elements(node);
    const uint64_t mask = grows_caches(node) ? node.definition().growing_inputs : 0;
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const Value* input = node.inputs()[i];
      if (input != nullptr && !input->is_constant() && (passes_on || in_mask(mask, i))) {
        growing.insert(input);
      }
    }
  }
  return growing;
}

/// Adds what follows from those values and from shapes alone, such as the tokens' positions.
void add_consequences(const Graph& graph, const ValueSet& evaluable, ValueSet& growing) {
  const auto is_growing = [&](const Value* value) { return growing.contains(value); };
  const auto is_no_activation = [&](const Value* value) {
    const Node* producer = value->producer();
    return is_growing(value) || value->is_constant() ||
           (producer != nullptr && producer->role == Role::kShape);
  };
  for (const Node& node : graph.nodes()) {
    const Values inputs = inputs_of(node);
    if (makes_any(node, evaluable) && std::ranges::any_of(inputs, is_growing) &&
        std::ranges::all_of(inputs, is_no_activation)) {
      growing.insert(node.outputs().begin(), node.outputs().end());
    }
  }
}

}  // namespace

bool grows_caches(const Node& node) {
  const auto is_read = [](const Value* output) { return output->abi()->num_users > 0; };
  return node.definition().growing_inputs != 0 && node.outputs().size() > 1 &&
         std::ranges::none_of(node.outputs() | std::views::drop(1), is_read);
}

void mark_length_arithmetic(Graph& graph) {
  if (std::ranges::none_of(graph.nodes(), grows_caches)) {
    return;
  }
  const ValueSet evaluable = find_evaluable(graph);
  ValueSet needed = find_growing(graph, evaluable);
  add_consequences(graph, evaluable, needed);
  for (Node& node : graph.nodes() | std::views::reverse) {
    if (makes_any(node, needed) && makes_any(node, evaluable)) {
      node.role = Role::kShape;
      node.is_length_arithmetic = true;
      std::ranges::copy(inputs_of(node), std::inserter(needed, needed.end()));
    }
  }
}

}  // namespace hexrun::core
