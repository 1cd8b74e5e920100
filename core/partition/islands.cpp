#include "partition/islands.hpp"

namespace hexrun::core {
namespace {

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

}  // namespace

void hand_back_islands(const Graph& graph, Placement& placement) {
  std::set<const Node*> visited;
  for (const Node& start : graph.nodes()) {
    const auto found = placement.find(&start);
    if (found == placement.end() || !found->second.device->info.has_own_memory() ||
        !visited.insert(&start).second) {
      continue;
    }
    const std::string reason = text(found->second.device->info.name,
                                    " handed it back: the node has no MACs to pay for the copies");
    const Island island = island_of(start, placement, visited);
    if (island.feeders.size() != 1 || island.feeders != island.readers ||
        (*island.feeders.begin())->only_for_pins) {
      continue;
    }
    const Device* other = *island.feeders.begin();
    const auto can_move = [&](const Node* node) {
      return !node->has_flag(HXR_OP_HAS_MACS) && node->pin.empty() &&
             !placement.at(node).is_narrow && !ask_device(*other, *node);
    };
    if (std::ranges::all_of(island.nodes, can_move)) {
      for (const Node* node : island.nodes) {
        Assignment& assignment = placement.at(node);
        assignment = {.device = other,
                      .reason = reason,
                      .origin = assignment.origin,
                      .handed_back_by = assignment.device};
      }
    }
  }
}

}  // namespace hexrun::core
