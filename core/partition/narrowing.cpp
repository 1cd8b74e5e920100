#include "partition/narrowing.hpp"

#include "passes/legalizer.hpp"
#include "passes/pins.hpp"

namespace hexrun::core {
namespace {

bool converts(const Node* node) { return node->has_flag(HXR_OP_CONVERTS); }

class Narrower {
 public:
  Narrower(Graph& graph, const PlacementRules& rules, const DeviceChoices& choices)
      : legalizer_(graph, rules.registry), rules_(rules), choices_(choices) {}

  // A narrow form replaces only its node and earlier ones, so the rest of the list stays valid.
  void sweep(hxr_dtype dtype) {
    for (Node* node : legalizer_.graph().node_list()) {
      if (node->role == Role::kCompute && !result.forms.contains(node)) {
        in_node([&] { offer(*node, dtype); }, node->label());
      }
    }
  }

  Narrowing result;

 private:
  void offer(Node& node, hxr_dtype dtype) {
    for (const auto narrow : rules_.registry.domains().at(node.operation().domain).narrowers) {
      const Replacement proposal =
          legalizer_.propose([&](auto* given, auto* builder,
                                 auto* results) { return narrow(given, dtype, builder, results); },
                             node);
      if (std::ranges::any_of(proposal.results, std::identity()) && place(node, proposal, dtype)) {
        Values inputs = node.inputs();
        legalizer_.commit(node, proposal.results);
        legalizer_.graph().remove_unused(std::move(inputs));
        return;
      }
      legalizer_.discard(proposal.nodes);
    }
  }

  /// Returns whether the proposal is to replace the node. One with no form only drops conversions.
  bool place(const Node& node, const Replacement& proposal, hxr_dtype dtype) {
    const auto found = std::ranges::find_if_not(proposal.nodes, converts);
    const std::optional<std::string> pin =
        pin_after_rewrite(node, proposal.results, proposal.nodes);
    if (found == proposal.nodes.end() || !pin) {
      return pin && proposal.nodes.empty();
    }
    Node& form = **found;
    form.pin = *pin;
    const std::span<const Device> allowed = rules_.allowed_for(form);
    const Device* chosen = choices_.find(node.origin, allowed);
    for (const Device& device : chosen != nullptr ? std::span(chosen, 1) : allowed) {
      if (!device.wants_narrow(dtype)) {
        if (!ask_device(device, node)) {
          return false;
        }
      } else if (const std::optional<Refusal> refusal = ask_device(device, form)) {
        result.refusals.try_emplace({&device, form.operation().name}, *refusal);
      } else {
        result.forms[&form] = {.device = &device,
                               .reason = text("it takes the node in ", name_of(dtype)),
                               .origin = form.origin,
                               .is_narrow = true};
        return true;
      }
    }
    return false;
  }

  Legalizer legalizer_;
  const PlacementRules& rules_;
  const DeviceChoices& choices_;
};

}  // namespace

bool Narrowing::is_border(const Node& node) const {
  if (forms.empty() || !converts(&node)) {
    return false;
  }
  const auto is_form = [&](const Node* other) { return forms.contains(other); };
  return is_form(node.inputs()[0]->producer()) ||
         std::ranges::any_of(node.outputs()[0]->users(), is_form);
}

// The integers come first, since a layer between a pair of quantisations also has a form in f16.
Narrowing narrow(Graph& graph, const PlacementRules& rules, const DeviceChoices& choices) {
  Narrower narrower(graph, rules, choices);
  for (const hxr_dtype dtype : {HXR_I8, HXR_F16}) {
    const auto wants_it = [&](const Device& device) { return device.wants_narrow(dtype); };
    if (std::ranges::any_of(rules.devices, wants_it)) {
      narrower.sweep(dtype);
    }
  }
  return std::move(narrower.result);
}

}  // namespace hexrun::core
