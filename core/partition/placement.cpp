#include "partition/placement.hpp"

#include "base/log.hpp"
#include "ir/verify.hpp"
#include "partition/islands.hpp"
#include "passes/decomposition.hpp"
#include "passes/unsupported.hpp"

namespace hexrun::core {
namespace {

std::string describe_refusals(const std::vector<Refusal>& refusals) {
  std::vector<std::string> parts;
  for (const Refusal& refusal : refusals) {
    parts.push_back(text(refusal.device->info.name, " declined: ", refusal.reason));
  }
  return join(parts, "; ");
}

class Placer {
 public:
  Placer(Graph& graph, const Registry& registry) : legalizer_(graph, registry) {}

  /// Returns why, if none of the devices takes the node.
  std::optional<std::string> place(Node& node, size_t origin, std::span<const Device> devices,
                                   const std::string& best_reason = "first choice") {
    const bool is_pinned = !node.pin.empty();
    std::vector<Refusal> refusals;
    for (const Device& device : devices) {
      const std::optional<std::vector<Node*>> taken = offer(node, device, refusals);
      if (!taken) {
        continue;
      }
      const std::string reason = !refusals.empty() ? describe_refusals(refusals)
                                 : is_pinned       ? "pinned"
                                                   : best_reason;
      for (const Node* one : *taken) {
        if (one->role == Role::kCompute) {
          placement[one] = {
              .device = &device, .reason = reason, .refusals = refusals, .origin = origin};
        }
      }
      return std::nullopt;
    }
    return text(is_pinned ? "the node is pinned, and " : "", describe_refusals(refusals));
  }

  Placement placement;

 private:
  /// Returns the node, or the parts that have replaced it. If the device takes neither, this adds
  /// its refusal: of the node, if it knows that operator, and otherwise of the part that it lacks.
  std::optional<std::vector<Node*>> offer(Node& node, const Device& device,
                                          std::vector<Refusal>& refusals) {
    std::optional<Refusal> refusal = ask_device(device, node);
    if (!refusal) {
      return std::vector{&node};
    }
    const bool knows_whole = knows_operator(device, node);
    const auto accepts = [&](const Node& part) {
      auto of_part = part.role == Role::kCompute ? ask_device(device, part) : std::nullopt;
      if (of_part && !knows_whole) {
        refusal = of_part;
      }
      return !of_part;
    };
    auto parts = decompose(legalizer_, node, accepts);
    if (!parts) {
      refusals.push_back(*refusal);
    }
    return parts;
  }

  Legalizer legalizer_;
};

void unpin_if_refused(Node& node, const PlacementRules& rules) {
  if (!node.pin.empty() &&
      rules.allowed_for(node).front().refused_nodes.contains(node.operation().name)) {
    node.pin.clear();
  }
}

UnsupportedNodes place_each(Graph& graph, Placer& placer, const PlacementRules& rules,
                            const DeviceChoices& choices) {
  UnsupportedNodes unsupported;
  const std::vector<Node*> nodes = graph.node_list();
  for (size_t origin = 0; origin < nodes.size(); ++origin) {
    Node& node = *nodes[origin];
    const auto place_node = [&] {
      unpin_if_refused(node, rules);
      const std::span<const Device> allowed = rules.allowed_for(node);
      const auto chosen = std::ranges::find_if(allowed, [&](const Device& device) {
        return origin < choices.devices.size() && device.info.name == choices.devices[origin];
      });
      if (chosen != allowed.end() && !placer.place(node, origin, {chosen, 1}, choices.reason)) {
        return;
      }
      if (const auto why_not = placer.place(node, origin, allowed)) {
        unsupported.add(node, *why_not);
      }
    };
    if (node.role == Role::kCompute) {
      in_node(place_node, node.label());
    }
  }
  return unsupported;
}

/// Such as the comparison that decides a branch. No device would run it faster.
bool works_on_scalars(const Node& node) {
  const auto is_scalar = [](const Value* value) { return !value || value->known.size() == 1; };
  return std::ranges::all_of(node.inputs(), is_scalar) &&
         std::ranges::all_of(node.outputs(), is_scalar);
}

/// A fallback that costs no time gets no notice, though `explain` lists it.
void announce_fallbacks(const Placement& placement, const std::vector<Device>& devices) {
  for (const Device& device : devices) {
    std::set<std::string> ops;
    size_t count = 0;
    bool costs_time = false;
    for (const auto& [node, assignment] : placement) {
      if (assignment.device == &device && !device.listed && node->pin.empty()) {
        ops.insert(node->operation().source_op);
        ++count;
        costs_time = costs_time || !works_on_scalars(*node);
      }
    }
    if (costs_time) {
      notice(count, " of ", placement.size(), " nodes fall back to ", device.info.name, " (",
             join(ops), "); 'hexrun explain --nodes' says why");
    }
  }
}

}  // namespace

std::span<const Device> PlacementRules::allowed_for(const Node& node) const {
  if (!node.pin.empty()) {
    const auto is_meant = [&](const Device& device) { return device.pinned_as.contains(node.pin); };
    return {std::ranges::find_if(devices, is_meant), 1};
  }
  const auto is_allowed = [&](const Device& one) { return one.takes_free_nodes(allow_fallback); };
  return std::span(devices).first(std::ranges::count_if(devices, is_allowed));
}

Placement place(Graph& graph, const PlacementRules& rules, const DeviceChoices& choices) {
  Placer placer(graph, rules.registry);
  const UnsupportedNodes unsupported = place_each(graph, placer, rules, choices);
  unsupported.throw_if_any(rules.allow_fallback
                               ? "no device takes these operators:"
                               : "these operators would leave the listed devices:");
  if (choices.devices.empty()) {
    hand_back_islands(graph, placer.placement);
  }
  if (!rules.is_quiet) {
    announce_fallbacks(placer.placement, rules.devices);
  }
  verify(graph);
  return std::move(placer.placement);
}

size_t count_offloaded(Graph& graph, const PlacementRules& rules) {
  Placer placer(graph, rules.registry);
  place_each(graph, placer, rules, {});
  std::set<size_t> origins;
  for (const auto& [node, assignment] : placer.placement) {
    if (assignment.device->listed && !assignment.device->is_fallback()) {
      origins.insert(assignment.origin);
    }
  }
  return origins.size();
}

void place_again(Graph& graph, const PlacementRules& rules, const std::vector<Node*>& nodes,
                 const Error& failure, Placement& placement) {
  const Device* failed = placement.at(nodes[0]).device;
  Placer placer(graph, rules.registry);
  for (Node* node : nodes) {
    const size_t origin = placement.extract(node).mapped().origin;
    const std::span<const Device> allowed = rules.allowed_for(*node);
    if (placer.place(*node, origin, allowed.subspan(failed - allowed.data() + 1))) {
      throw failure;
    }
  }
  std::set<std::string> takers;
  for (const auto& [node, assignment] : placer.placement) {
    placement[node] = {.device = assignment.device,
                       .reason = failure.what(),
                       .is_after_failure = true,
                       .origin = assignment.origin};
    takers.insert(assignment.device->info.name);
  }
  notice(failure.what(), "; its ", nodes.size(), " nodes fall back to ", join(takers));
  verify(graph);
}

}  // namespace hexrun::core
