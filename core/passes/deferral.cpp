#include "passes/deferral.hpp"

#include <utility>

#include "ir/control_ops.hpp"
#include "ir/graph_copier.hpp"

namespace hexrun::core {
namespace {

constexpr size_t kFirstHalvedDepth = 5;

class Splitter {
 public:
  explicit Splitter(Graph& graph) : graph_(graph) {}

  /// Leaves the static prefix in the graph, and returns the other parts.
  SplitGraph split(size_t depth) {
    const std::vector<const Node*> waiting = outline_ready_controls();
    if (waiting.empty() && split_.controls.empty()) {
      return {};
    }
    GraphCopier first_half;
    GraphCopier rest;
    const size_t first_half_size = depth + 1 >= kFirstHalvedDepth ? waiting.size() / 2 : 0;
    for (size_t i = 0; i < waiting.size(); ++i) {
      (i < first_half_size ? first_half : rest).copy(*waiting[i]);
    }
    for (const Graph::Output& output : graph_.outputs()) {
      rest.graph->add_output(output.name, rest.copy(*output.value));
    }
    for (const Value* input : rest.original_inputs()) {
      if (is_deferred(input) && indices_.emplace(input, indices_.size()).second) {
        first_half.graph->add_output(input->name(), first_half.copy(*input));
      }
    }

    split_.first_prefix_result = indices_.size();
    graph_.clear_outputs();
    for (SplitGraph::Control& control : split_.controls) {
      control.inputs = connect(std::exchange(control.node.operands, {}));
    }
    if (!first_half.graph->nodes().empty()) {
      defer(first_half);
    }
    defer(rest);
    graph_.remove_unused();
    return std::move(split_);
  }

 private:
  /// Takes the branches and loops that read only the prefix. Returns the other deferred nodes.
  std::vector<const Node*> outline_ready_controls() {
    std::vector<const Node*> waiting;
    for (const Node& node : graph_.nodes()) {
      if (is_control(node.operation().definition) &&
          std::ranges::none_of(node.inputs(), is_deferred)) {
        split_.controls.push_back({in_node([&] { return outline(node); }, node.label()), {}});
        for (const Value* output : node.outputs()) {
          indices_.emplace(output, indices_.size());
        }
      } else if (node.role == Role::kDeferred) {
        waiting.push_back(&node);
      }
    }
    return waiting;
  }

  /// Where a run finds the values. Those that the prefix has become its outputs.
  ResultIndices connect(const Values& values) {
    ResultIndices indices;
    for (Value* value : values) {
      if (is_deferred(value)) {
        indices.push_back(indices_.at(value));
      } else {
        indices.push_back(split_.first_prefix_result + graph_.outputs().size());
        graph_.add_output(value->name(), value);
      }
    }
    return indices;
  }

  void defer(GraphCopier& part) {
    ResultIndices inputs = connect(part.original_inputs());
    split_.deferred.push_back({std::move(part.graph), std::move(inputs)});
  }

  Graph& graph_;
  SplitGraph split_;
  std::unordered_map<const Value*, size_t> indices_;  ///< Of the results that follow the prefix.
};

}  // namespace

SplitGraph split_off_deferred(std::unique_ptr<Graph> graph, size_t depth) {
  SplitGraph split = Splitter(*graph).split(depth);
  split.prefix = clone(*graph);  // The copy has no dead values, which would size every table.
  return split;
}

}  // namespace hexrun::core
