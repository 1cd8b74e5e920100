#include "compile/placement.hpp"

#include <optional>

#include "compile/lowering.hpp"
#include "graph/verify.hpp"
#include "host/boundary.hpp"
#include "host/log.hpp"

namespace hexrun::core {
namespace {

bool knows(const Device& device, const Node& node) {
  return device.backend->knows(node.operation().domain.c_str(), &node.definition()) != 0;
}

/// Why the device will not take the node; nothing if it will.
std::optional<std::string> objection(const Device& device, const Node& node) {
  if (device.is_too_coarse) {
    return text("it computes in ", device.info.arithmetic(), ", and the precision is fp32");
  }
  if (!knows(device, node)) {
    return text("it has no ", node.operation().op);
  }
  const hxr_status status = device.backend->supports(device.handle.get(), node.abi());
  if (status == HXR_ERROR_UNSUPPORTED) {
    return take_error();
  }
  if (status != HXR_OK) {
    throw Error(status, device.blame(Error(status, take_error())));
  }
  return std::nullopt;
}

class Placer {
 public:
  Placer(Graph& graph, const PlacementRules& rules) : lowering_(graph, rules.registry) {}

  /// Returns the devices' objections if none of them takes the node.
  std::optional<std::string> place(Node& node, std::span<const Device> devices) {
    const bool is_pinned = !node.pin.empty();
    const char* best_reason = is_pinned ? "pinned" : "first choice";
    std::vector<std::string> objections;
    for (const Device& device : devices) {
      std::vector<Node*> taken;
      const auto refusal = offer(node, device, taken);
      if (!refusal) {
        for (const Node* one : taken) {
          placement[one] = {&device, objections.empty() ? best_reason : join(objections, "; ")};
        }
        return std::nullopt;
      }
      objections.push_back(text(device.info.name, " declined: ", *refusal));
    }
    return text(is_pinned ? "it is pinned, and " : "", join(objections, "; "));
  }

  Placement placement;

 private:
  /// On success, adds the node or the nodes that have replaced it to `taken`.
  std::optional<std::string> offer(Node& node, const Device& device, std::vector<Node*>& taken) {
    auto refusal = node.role == Role::kCompute ? objection(device, node) : std::nullopt;
    if (!refusal) {
      taken.push_back(&node);
      return std::nullopt;
    }
    if (node.definition().lower == nullptr) {
      return refusal;
    }
    const Lowering::Expansion expansion = lowering_.expand(node);
    std::vector<Node*> parts;
    for (auto part = expansion.nodes.begin(); part != expansion.nodes.end(); ++part) {
      if (const auto of_part = offer(**part, device, parts)) {
        parts.insert(parts.end(), part, expansion.nodes.end());
        lowering_.discard({{}, parts});
        return knows(device, node) ? refusal : of_part;
      }
    }
    lowering_.commit(node, expansion.results);
    taken.insert(taken.end(), parts.begin(), parts.end());
    return std::nullopt;
  }

  Lowering lowering_;
};

/// Connected nodes of one device, and the devices of the nodes around them.
struct Island {
  std::vector<const Node*> nodes;
  std::set<const Device*> feeders;
  std::set<const Device*> readers;
};

Island island_of(const Node& start, const Placement& placement, std::set<const Node*>& visited) {
  const Device* device = placement.at(&start).device;
  Island island{.nodes = {&start}};
  const auto meet = [&](const Node* neighbour, std::set<const Device*>& others) {
    const auto found = placement.find(neighbour);
    if (found != placement.end() && found->second.device != device) {
      others.insert(found->second.device);
    } else if (found != placement.end() && visited.insert(neighbour).second) {
      island.nodes.push_back(neighbour);
    }
  };
  for (size_t next = 0; next < island.nodes.size(); ++next) {  // NOLINT: it grows in the loop.
    const Node& node = *island.nodes[next];
    for (const Value* input : node.inputs()) {
      meet(input != nullptr ? input->producer() : nullptr, island.feeders);
    }
    for (const Value* output : node.outputs()) {
      for (const Node* user : output->users()) {
        meet(user, island.readers);
      }
    }
  }
  return island;
}

/// Light work between two partitions of another device is not worth a copy each way.
void hand_back_islands(const Graph& graph, Placement& placement) {
  std::set<const Node*> visited;
  for (const Node& start : graph.nodes()) {
    const auto found = placement.find(&start);
    if (found == placement.end() ||
        (found->second.device->info.flags & HXR_DEVICE_OWN_MEMORY) == 0 ||
        !visited.insert(&start).second) {
      continue;
    }
    const std::string reason = text(found->second.device->info.name,
                                    " handed it back: it has no MACs to pay for the copies");
    const Island island = island_of(start, placement, visited);
    if (island.feeders.size() != 1 || island.feeders != island.readers ||
        (*island.feeders.begin())->only_for_pins) {
      continue;
    }
    const Device* other = *island.feeders.begin();
    const auto can_move = [&](const Node* node) {
      return !node->has_flag(HXR_OP_HAS_MACS) && node->pin.empty() && !objection(*other, *node);
    };
    if (std::ranges::all_of(island.nodes, can_move)) {
      for (const Node* node : island.nodes) {
        placement[node] = {other, reason};
      }
    }
  }
}

void announce_fallbacks(const Placement& placement, const std::vector<Device>& devices) {
  for (const Device& device : devices) {
    std::set<std::string> ops;
    size_t count = 0;
    for (const auto& [node, place] : placement) {
      if (place.device == &device && !device.listed && node->pin.empty()) {
        ops.insert(node->operation().source_op);
        ++count;
      }
    }
    if (count > 0) {
      notice(count, " of ", placement.size(), " nodes fall back to ", device.info.name, " (",
             join(ops), "); 'hexrun explain' says why");
    }
  }
}

}  // namespace

std::span<const Device> PlacementRules::allowed_for(const Node& node) const {
  if (!node.pin.empty()) {
    const auto is_meant = [&](const Device& device) { return device.pinned_as.contains(node.pin); };
    return {std::ranges::find_if(devices, is_meant), 1};
  }
  const auto is_allowed = [&](const Device& device) {
    return device.listed || (allow_fallback && !device.only_for_pins);
  };
  return std::span(devices).first(std::ranges::count_if(devices, is_allowed));
}

void place_again(Graph& graph, const PlacementRules& rules, const std::vector<const Node*>& nodes,
                 const Error& failure, Placement& placement) {
  const Device* failed = placement.at(nodes[0]).device;
  Placer placer(graph, rules);
  for (const Node* node : nodes) {
    placement.erase(node);
    const std::span<const Device> allowed = rules.allowed_for(*node);
    if (placer.place(const_cast<Node&>(*node), allowed.subspan(failed - allowed.data() + 1))) {
      throw failure;
    }
  }
  std::set<std::string> takers;
  for (const auto& [node, place] : placer.placement) {
    if (node->role == Role::kCompute) {
      placement[node] = {
          .device = place.device, .reason = failure.what(), .is_after_failure = true};
      takers.insert(place.device->info.name);
    }
  }
  notice(failure.what(), "; its ", nodes.size(), " nodes fall back to ", join(takers));
  verify(graph);
}

Placement place(Graph& graph, const PlacementRules& rules) {
  Placer placer(graph, rules);
  Unsupported unsupported;
  for (Node* node : graph.node_list()) {
    if (node->role == Role::kCompute) {
      const auto objections =
          in_context([&] { return placer.place(*node, rules.allowed_for(*node)); },
                     std::string(node->label()));
      if (objections) {
        unsupported.add(*node, *objections);
      }
    }
  }
  unsupported.refuse(rules.allow_fallback ? "no device takes these operators:"
                                          : "these operators would leave the listed devices:");
  Placement& placement = placer.placement;
  std::erase_if(placement, [](const auto& entry) { return entry.first->role != Role::kCompute; });
  hand_back_islands(graph, placement);
  announce_fallbacks(placement, rules.devices);
  verify(graph);
  return std::move(placement);
}

}  // namespace hexrun::core
