// Builds graphs of `base` operators in the core's own IR, for tests that call a pass directly.
#pragma once

#include "hexrun/sdk/builder.hpp"
#include "loader/builder.hpp"
#include "loader/host_table.hpp"
#include "passes/lowering.hpp"

namespace hexrun::core {

inline const Registry& base_registry() {
  static const Registry registry({.files = {BUILT_PLUGINS "/opset-base.so"}, .only_files = true});
  return registry;
}

class TestGraph {
 public:
  TestGraph() { sdk::host = &host_table(); }

  sdk::Value input(const Shape& shape, hxr_dtype dtype = HXR_F32) const {
    return add.input("x", {dtype, shape});
  }

  sdk::Value input_of_open_rank() const {
    TensorView type;
    type.dtype = HXR_F32;
    return add.input("x", type);
  }

  sdk::Value floats(const std::vector<float>& values) const { return add.list(values); }
  void output(sdk::Value value) const { add.output("y", value); }

  /// Runs `no` if the condition is false, and else `yes`. Each takes a builder and gives a value.
  template <class No, class Yes>
  sdk::Value branch(sdk::Value condition, const No& no, const Yes& yes) const {
    const auto body = [&](const auto& fill) {
      return sdk::Attribute::Content(
          add.body([&](sdk::Builder inner) { inner.output("", fill(inner)); }));
    };
    return add.node({.op = "branch",
                     .inputs = {condition},
                     .attributes = {{"no", body(no)}, {"yes", body(yes)}},
                     .domain = "core"})[0];
  }

  /// Lowers the graph, and fails if an operator is unsupported.
  Graph& lowered() {
    lower(legalizer).throw_if_any("unsupported:");
    return *graph;
  }

  std::unique_ptr<Graph> graph = std::make_unique<Graph>();
  Builder host_builder{*graph, {.registry = &base_registry(), .makes_model = true}};
  sdk::Builder add{&host_builder};
  Legalizer legalizer{*graph, base_registry()};
};

inline std::vector<std::string> operators_of(const Graph& graph) {
  std::vector<std::string> ops;
  for (const Node& node : graph.nodes()) {
    ops.push_back(node.operation().op);
  }
  return ops;
}

}  // namespace hexrun::core
