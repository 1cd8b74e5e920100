#include "partition/partitioning.hpp"

#include "partition/lengths.hpp"

namespace hexrun::core {
namespace {

/// The nodes that share a position are a partition.
struct Position {
  size_t stage = 0;
  size_t level = 0;
  const Device* device = nullptr;  ///< Null for shape arithmetic.

  auto operator<=>(const Position&) const = default;
};

using Positions = std::unordered_map<const Node*, Position>;

/// Whether planning the node needs this input's elements.
bool reads_when_planned(const Node& node, size_t input) {
  return in_mask(node.definition().shape_inputs, input) ||
         (node.role == Role::kShape && !node.has_flag(HXR_OP_READS_ONLY_SHAPES));
}

bool is_grown_on(const Node& node, const Device* device) {
  return device != nullptr && (device->info.flags & HXR_DEVICE_GROWS_CACHES) != 0 &&
         grows_caches(node);
}

/// `position` is the earliest that the node may have.
Position position_of(const Node& node, Position position, const Positions& positions) {
  const Device* device = position.device;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Node* producer = node.inputs()[i] != nullptr ? node.inputs()[i]->producer() : nullptr;
    if (producer == nullptr) {
      continue;
    }
    const Position& before = positions.at(producer);
    const bool computed = producer->role == Role::kCompute;
    Position earliest{before.stage, before.level, device};
    if (producer->has_flag(HXR_OP_DATA_SIZED) || (computed && reads_when_planned(node, i))) {
      earliest = {before.stage + 1, 0, device};
    } else if (!computed || device == nullptr) {
      earliest.level = 0;
    } else if (before.device != device) {
      ++earliest.level;
    }
    position = std::max(position, earliest);
  }
  return position;
}

/// Whether anything outside its producer's partition needs the value itself. The shape arithmetic
/// of the same stage does not: it sees the shapes that were inferred.
bool is_exported(const Value& value, const Positions& positions) {
  const Position& home = positions.at(value.producer());
  const auto needs_it = [&](const Node* user) {
    const Position& there = positions.at(user);
    return there != home && (there.stage != home.stage || user->role != Role::kShape);
  };
  return value.is_output() || value.producer()->has_flag(HXR_OP_DATA_SIZED) ||
         std::ranges::any_of(value.users(), needs_it);
}

void find_stage_inputs(Stage& stage, size_t index, const Positions& positions) {
  std::map<size_t, Stage::Input> by_id;
  for (const Node* node : stage.nodes) {
    for (size_t i = 0; i < node->inputs().size(); ++i) {
      Value* input = node->inputs()[i];
      if (input == nullptr) {
        continue;
      }
      const bool by_value = reads_when_planned(*node, i);
      if (input->is_constant() && by_value) {
        input->materialize();
      } else if (!input->is_constant() &&
                 (input->producer() == nullptr || positions.at(input->producer()).stage < index)) {
        Stage::Input& found =
            by_id.try_emplace(input->id(), Stage::Input{input, false}).first->second;
        found.by_value |= by_value;
        found.grows &= in_mask(node->definition().growing_inputs, i) &&
                       is_grown_on(*node, positions.at(node).device);
      }
    }
  }
  for (const auto& [id, input] : by_id) {
    stage.inputs.push_back(input);
  }
}

void find_caches(Partition& partition) {
  std::ranges::copy_if(partition.nodes, std::back_inserter(partition.growing_nodes),
                       [&](const Node* node) { return is_grown_on(*node, partition.device); });
  for (const Value* output : partition.outputs) {
    const Node& producer = *output->producer();
    partition.is_cache.push_back(output != producer.outputs()[0] &&
                                 is_grown_on(producer, partition.device));
  }
}

}  // namespace

Partitioning cut_into_partitions(Graph& graph, const Placement& placement) {
  const bool has_lengths = std::ranges::any_of(graph.nodes(), &Node::is_length_arithmetic);
  Positions positions;
  for (const Node& node : graph.nodes()) {
    const Device* device = node.role == Role::kCompute ? placement.at(&node).device : nullptr;
    const size_t first_stage = has_lengths ? 1 : 0;
    positions[&node] = node.is_length_arithmetic
                           ? Position()
                           : position_of(node, {first_stage, 0, device}, positions);
  }

  std::vector<Stage> stages;
  std::map<Position, Partition> by_position;
  for (Node& node : graph.nodes()) {
    const Position& position = positions.at(&node);
    stages.resize(std::max(stages.size(), position.stage + 1));
    Stage& stage = stages[position.stage];
    stage.nodes.push_back(&node);
    if (position.device != nullptr) {
      by_position[position].nodes.push_back(&node);
    }
    Values& exports =
        position.device != nullptr ? by_position[position].outputs : stage.shape_results;
    std::ranges::copy_if(node.outputs(), std::back_inserter(exports),
                         [&](const Value* output) { return is_exported(*output, positions); });
  }
  for (size_t index = 0; index < stages.size(); ++index) {
    find_stage_inputs(stages[index], index, positions);
  }

  std::vector<Partition> partitions;
  for (auto& [position, partition] : by_position) {
    partition.stage = position.stage;
    partition.device = position.device;
    find_caches(partition);
    stages[position.stage].partitions.push_back(partitions.size());
    partitions.push_back(std::move(partition));
  }
  return {std::move(stages), std::move(partitions)};
}

}  // namespace hexrun::core
