// The host's end of `hxr_builder`.
#pragma once

#include <unordered_map>

#include "ir/graph.hpp"
#include "loader/registry.hpp"

namespace hexrun::core {

class Source;

class Builder : public hxr_builder {
 public:
  struct Context {
    const Registry* registry = nullptr;
    const Source* source = nullptr;  ///< While a format reads.
    bool makes_model = false;        ///< A format or an application is building a whole model.
    const Node* replaced = nullptr;  ///< In a lowering: new nodes go before it, and take its name.

    /// In a lowering: is given each new node, and returns the values that stand for its outputs.
    std::function<Values(Node&)> legalize;
  };

  Builder(Graph& graph, Context context);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

 private:
  /// A nested graph, from `begin_body` until the builder around it ends.
  struct Body {
    std::shared_ptr<Graph> graph;
    std::unique_ptr<Builder> builder;
  };

  template <auto Method, class... Arguments>
  static hxr_status forward(hxr_builder* builder, Arguments... arguments);

  void constant(const char* name, const hxr_tensor* tensor, const hxr_value** value);
  void node(const hxr_node_spec* foreign, const hxr_value** outputs);
  void input(const char* name, const hxr_tensor* type, const hxr_value** value);
  void output(const char* name, const hxr_value* value);
  void lod(const hxr_value* value, const hxr_value* offsets);
  void suggest(const hxr_value* input, const hxr_tensor* type);
  void offer(const hxr_value* constant, const hxr_tensor* type);
  void begin(hxr_builder** body);
  void end(const hxr_graph** graph);

  Operation describe(const hxr_node_spec& spec, Values& inputs);
  Value* reach(Value& value);

  Graph& graph_;
  Context context_;
  Builder* parent_ = nullptr;
  size_t depth_ = 0;
  size_t num_nodes_ = 0;  ///< With those of its bodies.
  std::list<Body> bodies_;
  std::unordered_map<const void*, const Body*> ended_;  ///< By the graphs that plugins see.
  const Body* as_body_ = nullptr;                       ///< Among the parent's.
  Values captured_;  ///< The parent's values that this body's last inputs stand for.
  std::unordered_map<const Value*, Value*> captures_;
};

}  // namespace hexrun::core
