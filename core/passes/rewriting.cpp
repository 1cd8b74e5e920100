#include "passes/rewriting.hpp"

namespace hexrun::core {
namespace {

/// Stops a faulty op set, whose rewrites undo each other without end.
constexpr int kMaxSweeps = 16;

/// A domain's rewrites, or its quantisers.
using Rules = std::vector<hxr_replace> Registry::Domain::*;

/// Applies the first rule that matches the node, unless that would break a pin.
bool rewrite_node(Legalizer& legalizer, const Pins& pins, Rules rules, Node& node) {
  for (const hxr_replace rule : legalizer.registry().domains().at(node.operation().domain).*rules) {
    const Replacement replacement = legalizer.propose(rule, node);
    if (std::ranges::none_of(replacement.results, std::identity())) {
      continue;
    }
    const std::optional<std::string> pin =
        pins.empty() ? "" : pin_after_rewrite(node, replacement.results, replacement.nodes);
    if (!pin) {
      legalizer.discard(replacement.nodes);
      continue;
    }
    std::ranges::for_each(replacement.nodes, [&](Node* added) { added->pin = *pin; });
    Values inputs = node.inputs();
    legalizer.commit(node, replacement.results);
    legalizer.graph().remove_unused(std::move(inputs));  // Later rules count each value's users.
    return true;
  }
  return false;
}

bool sweep(Legalizer& legalizer, const Pins& pins, Rules rules) {
  bool changed = false;
  // A rewrite removes only its node and earlier ones, so the rest of the list stays valid.
  for (Node* node : legalizer.graph().node_list()) {
    if (node->role != Role::kDeferred) {
      changed |=
          in_node([&] { return rewrite_node(legalizer, pins, rules, *node); }, node->label());
    }
  }
  legalizer.graph().remove_unused();
  return changed;
}

}  // namespace

void rewrite_to_fixed_point(Legalizer& legalizer, const Pins& pins) {
  int sweeps = 0;
  while (sweeps < kMaxSweeps && sweep(legalizer, pins, &Registry::Domain::rewrites)) {
    ++sweeps;
  }
}

bool fold_late_constants(Legalizer& legalizer) {
  legalizer.postpones_late_folds = false;
  bool found = false;
  for (Node* node : legalizer.graph().node_list()) {
    if (node->role != Role::kDeferred && reads_only_constants(*node)) {
      in_node([&] { legalizer.legalize(*node); }, node->label());
      found = true;
    }
  }
  legalizer.graph().remove_unused();
  return found;
}

bool quantize_to_int8(Legalizer& legalizer, const Pins& pins, const Ranges& ranges) {
  for (const Node& node : legalizer.graph().nodes()) {
    for (Value* input : node.inputs()) {
      if (input != nullptr && ranges.contains(input->name())) {
        input->set_range(ranges.at(input->name()).data());
      }
    }
  }
  return sweep(legalizer, pins, &Registry::Domain::quantizers);
}

}  // namespace hexrun::core
