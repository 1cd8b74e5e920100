#include "compile/schedule.hpp"

#include <tuple>

#include "graph/extract.hpp"
#include "host/boundary.hpp"

namespace hexrun::core {
namespace {

/// A node's level counts the changes of device on the way to it. No path leaves a level and comes
/// back to it, so the nodes of one level and one device make a partition without a cycle.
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

Position position_of(const Node& node, const Device* device, const Positions& positions) {
  Position position{.device = device};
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
        input->pin();
      } else if (!input->is_constant() &&
                 (input->producer() == nullptr || positions.at(input->producer()).stage < index)) {
        by_id.try_emplace(input->id(), Stage::Input{input, false}).first->second.by_value |=
            by_value;
      }
    }
  }
  for (const auto& [id, input] : by_id) {
    stage.inputs.push_back(input);
  }
}

void compile(Partition& partition) {
  Extraction extraction;
  for (const Node* node : partition.nodes) {
    extraction.copy(*node);
  }
  for (const Value* output : partition.outputs) {
    extraction.graph->add_output(output->name(), extraction.copy(*output));
  }
  partition.inputs = extraction.original_inputs();
  partition.graph = std::move(extraction.graph);
  partition.originals = std::move(extraction.originals);

  const Device& device = *partition.device;
  hxr_program* program = nullptr;
  check(device.backend->compile(device.handle.get(), partition.graph->seal(), &program));
  partition.program.reset(program, device.backend->release_program);
  partition.graph->release_constants();
}

}  // namespace

Schedule::Schedule(std::unique_ptr<Graph> lowered, const PlacementRules& rules)
    : graph(std::move(lowered)), placement(place(*graph, rules)) {
  do {
    cut();
  } while (!compile_all(rules));
  for (const Graph::Output& output : graph->outputs()) {
    output.value->pin();
  }
  graph->release_constants();
}

bool Schedule::compile_all(const PlacementRules& rules) {
  for (Partition& partition : partitions) {
    try {
      compile(partition);
    } catch (const Error& error) {
      const char* lapse = error.status() == HXR_ERROR_UNSUPPORTED
                              ? "it cannot compile nodes that it accepted: "
                              : "";
      const Error failure(error.status(),
                          partition.device->blame({error.status(), text(lapse, error.what())}));
      if (error.status() != HXR_ERROR_UNSUPPORTED && error.status() != HXR_ERROR_INTERNAL) {
        throw Error(failure);
      }
      place_again(*graph, rules, partition.nodes, failure, placement);
      return false;
    }
  }
  return true;
}

void Schedule::cut() {
  stages.clear();
  partitions.clear();
  Positions positions;
  for (const Node& node : graph->nodes()) {
    const Device* device = node.role == Role::kCompute ? placement.at(&node).device : nullptr;
    positions[&node] = position_of(node, device, positions);
  }

  std::map<Position, Partition> by_position;
  for (const Node& node : graph->nodes()) {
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
  for (auto& [position, partition] : by_position) {
    partition.stage = position.stage;
    partition.device = position.device;
    stages[position.stage].partitions.push_back(partitions.size());
    partitions.push_back(std::move(partition));
  }
}

}  // namespace hexrun::core
