#include "partition/placement.hpp"

#include "base/log.hpp"
#include "ir/verify.hpp"
#include "partition/islands.hpp"
#include "partition/narrowing.hpp"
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
  std::optional<std::string> place(Node& node, std::span<const Device> devices,
                                   const std::string& best_reason = "first choice") {
    const size_t origin = node.origin;
    const bool is_border = narrowing.is_border(node);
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
          placement[one] = {.device = &device,
                            .reason = reason,
                            .refusals = refusals,
                            .origin = origin,
                            .is_border = is_border};
        }
      }
      return std::nullopt;
    }
    return text(is_pinned ? "the node is pinned, and " : "", describe_refusals(refusals));
  }

  Placement placement;
  Narrowing narrowing;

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
      const auto of_form = narrowing.refusals.find({&device, node.operation().name});
      refusals.push_back(of_form != narrowing.refusals.end() ? of_form->second : *refusal);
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

/// Returns why, if no device takes the node.
std::optional<std::string> place_one(Node& node, Placer& placer, const PlacementRules& rules,
                                     const DeviceChoices& choices) {
  if (placer.narrowing.is_border(node)) {
    node.pin.clear();
    const auto host = std::ranges::find_if(rules.devices, &Device::is_fallback);
    return placer.place(node, {host, rules.devices.end()}, "it converts a tensor at a border");
  }
  const std::span<const Device> allowed = rules.allowed_for(node);
  const Device* chosen = choices.find(node.origin, allowed);
  if (chosen != nullptr && !placer.place(node, {chosen, 1}, choices.reason)) {
    return std::nullopt;
  }
  return placer.place(node, allowed);
}

UnsupportedNodes place_each(Graph& graph, Placer& placer, const PlacementRules& rules,
                            const DeviceChoices& choices) {
  for (size_t origin = 0; Node & node : graph.nodes()) {
    node.origin = origin++;
    unpin_if_refused(node, rules);
  }
  placer.narrowing = narrow(graph, rules, choices);
  placer.placement = placer.narrowing.forms;
  UnsupportedNodes unsupported;
  for (Node* node : graph.node_list()) {
    const auto place_node = [&] {
      if (const auto why_not = place_one(*node, placer, rules, choices)) {
        unsupported.add(*node, *why_not);
      }
    };
    if (node->role == Role::kCompute && !placer.narrowing.forms.contains(node)) {
      in_node(place_node, node->label());
    }
  }
  return unsupported;
}

Placement place_with_fallbacks(Graph& graph, PlacementRules rules) {
  rules.allow_fallback = true;
  Placer placer(graph, rules.registry);
  place_each(graph, placer, rules, {});
  return std::move(placer.placement);
}

bool falls_back(const Node& node, const Assignment& assignment) {
  return !assignment.device->listed && node.pin.empty() && !assignment.is_border &&
         !assignment.is_after_failure;
}

/// Such as the comparison that decides a branch. No device would run it faster.
bool works_on_scalars(const Node& node) {
  const auto is_scalar = [](const Value* value) { return !value || value->known.size() == 1; };
  return std::ranges::all_of(node.inputs(), is_scalar) &&
         std::ranges::all_of(node.outputs(), is_scalar);
}

}  // namespace

void announce_fallbacks(const Placement& placement) {
  struct Fallen {
    std::set<std::string> ops;
    size_t count = 0;
    bool costs_time = false;
  };
  std::map<const Device*, Fallen> by_device;
  for (const auto& [node, assignment] : placement) {
    if (falls_back(*node, assignment)) {
      Fallen& fallen = by_device[assignment.device];
      fallen.ops.insert(node->operation().source_op);
      ++fallen.count;
      fallen.costs_time = fallen.costs_time || !works_on_scalars(*node);
    }
  }
  for (const auto& [device, fallen] : by_device) {
    if (fallen.costs_time) {
      notice(fallen.count, " of ", placement.size(), " nodes fall back to ", device->info.name,
             " (", join(fallen.ops), "); 'hexrun explain --nodes' says why");
    }
  }
}

const Device* DeviceChoices::find(size_t origin, std::span<const Device> allowed) const {
  const auto chosen = origin < devices.size()
                          ? std::ranges::find(allowed, devices[origin], &Device::name)
                          : allowed.end();
  return chosen != allowed.end() ? &*chosen : nullptr;
}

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
  if (!rules.is_quiet && !choices.holds_notices) {
    announce_fallbacks(placer.placement);
  }
  verify(graph);
  return std::move(placer.placement);
}

Survey::Survey(const Placement& placement) {
  std::set<size_t> origins;
  for (const auto& [node, assignment] : placement) {
    if (assignment.device->listed && !assignment.device->is_fallback()) {
      origins.insert(assignment.origin);
    }
    fallbacks += falls_back(*node, assignment) ? 1 : 0;
    has_open_refusal |= std::ranges::any_of(assignment.refusals, &Refusal::is_open);
  }
  offloaded = origins.size();
}

Survey::Survey(Graph& graph, PlacementRules rules) : Survey(place_with_fallbacks(graph, rules)) {}

void place_again(Graph& graph, const PlacementRules& rules, const std::vector<Node*>& nodes,
                 const Error& failure, Placement& placement) {
  const Device* failed = placement.at(nodes[0]).device;
  Placer placer(graph, rules.registry);
  for (Node* node : nodes) {
    placement.erase(node);
    const std::span<const Device> allowed = rules.allowed_for(*node);
    const auto next = std::ranges::find_if(allowed, [&](auto& device) { return &device > failed; });
    if (placer.place(*node, {next, allowed.end()})) {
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
