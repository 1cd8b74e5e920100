#include "partition/partitioning.hpp"

#include "partition/grouping.hpp"
#include "partition/lengths.hpp"

namespace hexrun::core {
namespace {

/// The nodes that share a position are a partition.
struct Position {
  size_t stage = 0;
  size_t partition = SIZE_MAX;     ///< Shape arithmetic is in none.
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

/// `stage` is the earliest that the node may have.
size_t stage_of(const Node& node, size_t stage, const Positions& positions) {
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Node* producer = node.inputs()[i] != nullptr ? node.inputs()[i]->producer() : nullptr;
    if (producer != nullptr) {
      const bool ends_stage = producer->has_flag(HXR_OP_DATA_SIZED) ||
                              (producer->role == Role::kCompute && reads_when_planned(node, i));
      stage = std::max(stage, positions.at(producer).stage + (ends_stage ? 1 : 0));
    }
  }
  return stage;
}

/// Gives each node that computes its partition, and returns how many there are.
size_t assign_partitions(const Graph& graph, Positions& positions) {
  std::map<const Device*, uint32_t> numbers;
  for (const Node& node : graph.nodes()) {
    numbers[positions.at(&node).device];
  }
  numbers.erase(nullptr);
  std::vector<bool> waits;
  for (auto& [device, number] : numbers) {
    number = waits.size();
    waits.push_back(device->info.waits());
  }
  std::unordered_map<const Node*, uint32_t> indices;
  std::vector<Vertex> vertices;
  Mapping mapping;
  for (const Node& node : graph.nodes()) {
    const Position& position = positions.at(&node);
    if (position.device == nullptr) {
      continue;
    }
    Vertex vertex{.stage = position.stage, .has_macs = node.has_flag(HXR_OP_HAS_MACS)};
    for (const Value* input : node.inputs()) {
      if (input != nullptr && indices.contains(input->producer())) {
        vertex.producers.push_back(indices.at(input->producer()));
      }
    }
    indices[&node] = vertices.size();
    vertices.push_back(std::move(vertex));
    mapping.push_back(numbers.at(position.device));
  }
  const Grouping grouping = group_into_partitions(vertices, mapping, waits);
  for (const Node& node : graph.nodes()) {
    if (const auto index = indices.find(&node); index != indices.end()) {
      positions.at(&node).partition = grouping.partition_of[index->second];
    }
  }
  return grouping.count;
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
    const size_t stage = node.is_length_arithmetic ? 0 : stage_of(node, first_stage, positions);
    positions[&node] = {.stage = stage, .device = device};
  }

  std::vector<Stage> stages;
  std::vector<Partition> partitions(assign_partitions(graph, positions));
  for (Node& node : graph.nodes()) {
    const Position& position = positions.at(&node);
    stages.resize(std::max(stages.size(), position.stage + 1));
    Stage& stage = stages[position.stage];
    stage.nodes.push_back(&node);
    if (position.device != nullptr) {
      partitions[position.partition].nodes.push_back(&node);
    }
    Values& exports =
        position.device != nullptr ? partitions[position.partition].outputs : stage.shape_results;
    std::ranges::copy_if(node.outputs(), std::back_inserter(exports),
                         [&](const Value* output) { return is_exported(*output, positions); });
  }
  for (size_t index = 0; index < stages.size(); ++index) {
    find_stage_inputs(stages[index], index, positions);
  }

  for (size_t index = 0; index < partitions.size(); ++index) {
    Partition& partition = partitions[index];
    const Position& position = positions.at(partition.nodes[0]);
    partition.stage = position.stage;
    partition.device = position.device;
    find_caches(partition);
    stages[position.stage].partitions.push_back(index);
  }
  return {std::move(stages), std::move(partitions)};
}

}  // namespace hexrun::core
