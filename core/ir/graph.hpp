// The SSA graph. Each class keeps the C struct that plugins read in step with itself.
#pragma once

#include <deque>
#include <list>

#include "hexrun/abi/op.h"
#include "ir/attribute.hpp"
#include "ir/constant.hpp"

namespace hexrun::core {

class Graph;
class Node;
struct Prebuilt;

class Value : private hxr_value {
 public:
  Value(const Graph& graph, size_t id, std::string name, const Tensor& type);
  Value(const Value&) = delete;
  Value& operator=(const Value&) = delete;

  static Value& from(const hxr_value* value);
  const hxr_value* abi() const { return this; }

  const Graph& graph() const { return graph_; }
  size_t id() const { return hxr_value::id; }
  const std::string& name() const { return name_; }
  Node* producer() const;
  std::vector<Node*> users() const;
  bool is_constant() const { return (flags & HXR_VALUE_CONSTANT) != 0; }
  bool is_output() const { return (flags & HXR_VALUE_OUTPUT) != 0; }
  bool is_used() const { return is_output() || num_users > 0; }

  bool holds_probabilities() const { return (flags & HXR_VALUE_PROBABILITIES) != 0; }
  void mark_probabilities(bool holds) { flags |= holds ? HXR_VALUE_PROBABILITIES : 0; }

  const std::shared_ptr<const Constant>& constant() const { return constant_; }

  /// Throws unless it is a constant whose elements can be had now.
  const Constant& loadable() const;
  Tensor load() const { return loadable().load(); }

  /// Loads a constant into `known` and keeps it there, because shapes or outputs depend on it.
  void materialize();

  /// Copies two numbers. Null leaves the range as it is.
  void set_range(const double* ends);

  /// What is known at load: the partial type, and the elements of a materialised constant or of a
  /// partly known shape.
  Tensor known;

  // From the format, for the session's ports. Lowering does not keep them.
  Value* lod = nullptr;
  std::shared_ptr<const Tensor> suggested;
  std::shared_ptr<const Tensor>
      optional_input;  ///< The type of the optional input whose default this is.

 private:
  friend class Graph;

  void rename(std::string name);
  void add_user(Node& node, size_t slot);
  void remove_user(const Node& node, size_t slot);

  const Graph& graph_;
  std::string name_;
  std::vector<const hxr_node*> users_;
  std::vector<size_t> user_slots_;     ///< For each user, which of its inputs this is.
  std::vector<size_t> output_places_;  ///< Among the graph's outputs.
  std::shared_ptr<const Constant> constant_;
  std::array<double, 2> ends_{};
};

using Values = std::vector<Value*>;

/// All of a node but its edges.
struct Operation {
  std::string domain;
  std::string op;
  int32_t version = 0;
  const hxr_op* definition = nullptr;  ///< Null if no op set has it.
  std::vector<std::shared_ptr<const Attribute>> attributes;
  size_t num_captures = 0;  ///< The last inputs: the outer values that its bodies read.
  std::string name;         ///< Of the model's node that it came from.
  std::string source_op;    ///< That node's operator.
};

/// What messages call a node: the model's own names for it and for its operator. It is a copy, so
/// it outlives a node that a pass removes.
struct NodeLabel {
  std::string name;
  std::string op;
};

/// Writes "node 'NAME' (OP)".
inline void append_text(std::string& out, const NodeLabel& label) {
  out += text("node '", label.name, "' (", label.op, ")");
}

/// Calls `action`, and names the node in any Error from it.
template <class Action>
decltype(auto) in_node(const Action& action, const NodeLabel& label) {
  return hexrun::in_node(action, label.name, label.op);
}

enum class Role : uint8_t {
  kDeferred,  ///< Not inferred: as it was read, or waiting for a rank or a value from a run.
  kShape,     ///< Shape arithmetic, which the host evaluates once for each set of shapes.
  kCompute,   ///< Goes to a device.
};

class Node : private hxr_node {
 public:
  explicit Node(Operation operation);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  static Node& from(const hxr_node* node);
  const hxr_node* abi() const { return this; }

  const Operation& operation() const { return operation_; }
  const hxr_op& definition() const { return *operation_.definition; }
  bool has_flag(uint32_t flag) const { return (definition().flags & flag) != 0; }

  /// Whether its lowering needs this input as a constant.
  bool needs_constant(size_t input) const;

  /// Null where an input is left out.
  const Values& inputs() const { return inputs_; }
  const Values& outputs() const { return outputs_; }

  NodeLabel label() const { return {operation_.name, operation_.source_op}; }

  Role role = Role::kDeferred;
  bool is_length_arithmetic = false;  ///< Shape arithmetic that is evaluated at every run.
  std::string pin;  ///< The name of the one device that may take it. Empty if it is free.

  /// Its place in the graph before placement, or that of the node that it has replaced since. It is
  /// the same whichever devices the graph is compiled for.
  size_t origin = 0;

 private:
  friend class Graph;
  friend class Value;

  Operation operation_;
  Values inputs_;
  Values outputs_;
  std::vector<size_t> user_places_;  ///< For each input, where this is among its users.
  std::vector<const hxr_value*> abi_inputs_;
  std::vector<const hxr_value*> abi_outputs_;
  std::vector<const hxr_attribute*> abi_attributes_;
  std::list<Node>::iterator position_;
};

/// Whether a deferred node makes the value. Null is an input that is left out.
inline bool is_deferred(const Value* value) {
  return value != nullptr && value->producer() != nullptr &&
         value->producer()->role == Role::kDeferred;
}

/// Tests one of `hxr_op`'s masks.
constexpr bool in_mask(uint64_t mask, size_t input) {
  return ((mask >> std::min<size_t>(input, 63)) & 1) != 0;
}

class Graph {
 public:
  struct Output {
    std::string name;
    Value* value;
  };

  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  const Values& inputs() const { return inputs_; }
  const std::vector<Output>& outputs() const { return outputs_; }
  const std::deque<Value>& values() const { return values_; }  ///< By id; some may be dead.
  Value& value(size_t id) { return values_[id]; }
  const std::list<Node>& nodes() const { return nodes_; }
  std::list<Node>& nodes() { return nodes_; }

  size_t num_captures() const { return num_captures_; }

  /// A copy of the list, for a loop that adds or removes nodes.
  std::vector<Node*> node_list();

  /// As far as they are known.
  Tensors input_types() const;
  Tensors output_types() const;

  Value* add_input(std::string name, const Tensor& type);
  Value* add_constant(std::string name, std::shared_ptr<const Constant> constant);
  void add_output(std::string name, Value* value);
  void clear_outputs();

  /// Inserts a node before `before`, or else last. Its outputs have no type yet.
  Node& add_node(Operation operation, Values inputs, const std::vector<std::string>& output_names,
                 const Node* before = nullptr);

  /// Makes the users of `old` read `replacement`, which takes its name if it has none.
  void replace(Value& old, Value& replacement);

  /// Nothing may read its outputs.
  void remove(Node& node);

  /// Removes those of `values`' producers that nothing reads, and then theirs.
  void remove_unused(Values values);
  void remove_unused();

  /// Lets go of the constants, which backends now hold in their own form. Materialised ones stay
  /// known.
  void release_constants();

  /// For a graph that outlasts the making of its session. It covers the bodies too.
  HeldElements hold_constants() const;

  /// The view for plugins, as the graph is now. Its last `num_captures` inputs are captures.
  const hxr_graph* seal(size_t num_captures = 0);

  std::shared_ptr<const Prebuilt> prebuilt;  ///< Null unless it comes from a package.

 private:
  Value* add_value(std::string name, const Tensor& type);

  std::deque<Value> values_;
  std::list<Node> nodes_;
  Values inputs_;
  std::vector<Output> outputs_;
  size_t num_captures_ = 0;
  hxr_graph abi_{};
  std::vector<const hxr_node*> abi_nodes_;
  std::vector<const hxr_value*> abi_inputs_;
  std::vector<const hxr_value*> abi_outputs_;
};

}  // namespace hexrun::core
