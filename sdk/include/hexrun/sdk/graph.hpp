// Views of the host's graph. Each is one pointer, passed by value, and may be null.
#pragma once

#include <optional>

#include "hexrun/sdk/host.hpp"

namespace hexrun::sdk {

/// A constant's elements, which stay loaded as long as any copy of this does.
class Constant : public TensorView {
 public:
  Constant() = default;

  explicit Constant(const hxr_value* value) {
    const hxr_tensor* tensor = nullptr;
    check(host->load_constant(value, &tensor));
    handle_.reset(tensor, host->release_constant);
    TensorView::operator=(*tensor);
  }

 private:
  std::shared_ptr<const hxr_tensor> handle_;
};

class Node;

class Value {
 public:
  Value(const hxr_value* value = nullptr) : value_(value) {}

  explicit operator bool() const { return value_ != nullptr; }
  bool operator==(const Value&) const = default;
  const hxr_value* get() const { return value_; }

  size_t id() const { return value_->id; }
  std::string_view name() const { return value_->name; }
  TensorView type() const { return *value_->type; }
  hxr_dtype dtype() const { return value_->type->dtype; }
  int64_t rank() const { return value_->type->rank; }
  Dims shape() const { return type().shape(); }

  bool is_constant() const { return (value_->flags & HXR_VALUE_CONSTANT) != 0; }
  bool is_output() const { return (value_->flags & HXR_VALUE_OUTPUT) != 0; }
  bool is_used() const { return is_output() || value_->num_users > 0; }
  Constant load() const { return Constant(value_); }

  /// Calls `visit(offset, piece)` as `hxr_host.scan_constant` does, until it returns false. It must
  /// not throw.
  template <class Visit>
  void scan(Visit visit) const {
    const hxr_piece_visitor forward = [](void* context, size_t offset, const void* piece,
                                         size_t bytes) noexcept -> int32_t {
      return (*static_cast<Visit*>(context))(
          offset, std::span(static_cast<const std::byte*>(piece), bytes));
    };
    if (HXR_HAS(hxr_host, host, scan_constant)) {
      check(host->scan_constant(value_, forward, &visit));
    } else {
      const Constant whole = load();
      forward(&visit, 0, whole.data, whole.bytes());
    }
  }

  /// The element of a constant that has exactly one, of an arithmetic type.
  std::optional<double> scalar() const {
    if (!is_constant() || type().size() != 1 || dtype() == HXR_F16 || dtype() == HXR_BF16) {
      return std::nullopt;
    }
    return load().to_vector<double>()[0];
  }

  /// The nodes that read it, in no order.
  std::span<const hxr_node* const> users() const { return {value_->users, value_->num_users}; }

  Node producer() const;

  /// The node that reads it, if only one does, only once, and it does not leave the graph.
  Node only_user() const;

 private:
  const hxr_value* value_;
};

/// An input of a node that also knows its place among the node's inputs. So one name finds both the
/// value at load, and the tensor of a run: `call.input(conv.weights())`.
class Operand : public Value {
 public:
  /// Stands for an operand that the operator does not have.
  Operand() = default;
  Operand(Value value, size_t index) : Value(value), index_(index) {}

  size_t index() const { return index_; }

 private:
  size_t index_ = SIZE_MAX;
};

inline std::vector<Value> values_of(const hxr_value* const* values, size_t count) {
  return {values, values + count};
}

/// An attribute's getter throws if it has another kind, or is missing and has no fallback.
class Node {
 public:
  Node(const hxr_node* node = nullptr) : node_(node) {}

  explicit operator bool() const { return node_ != nullptr; }
  bool operator==(const Node&) const = default;
  const hxr_node* get() const { return node_; }

  std::string_view op() const { return node_->op; }
  const char* name() const { return node_->name; }
  int32_t version() const { return node_->version; }
  bool has_flag(uint32_t flag) const { return (node_->definition->flags & flag) != 0; }

  bool is(std::string_view op, std::string_view domain = "base") const {
    return node_ != nullptr && op == node_->op && domain == node_->domain;
  }

  size_t num_inputs() const { return node_->num_inputs; }
  size_t num_outputs() const { return node_->num_outputs; }
  std::vector<Value> inputs() const { return values_of(node_->inputs, num_inputs()); }
  std::vector<Value> outputs() const { return values_of(node_->outputs, num_outputs()); }

  /// Null if it is left out.
  Value input(size_t index) const { return index < num_inputs() ? node_->inputs[index] : nullptr; }

  Value output(size_t index = 0) const {
    return index < num_outputs() ? node_->outputs[index] : nullptr;
  }

  std::span<const hxr_attribute* const> attributes() const {
    return {node_->attributes, node_->num_attributes};
  }

  bool has(std::string_view name) const { return find(name) != nullptr; }

  bool has(std::string_view name, hxr_attribute_kind kind) const {
    return has(name) && find(name)->kind == kind;
  }

  Dims ints(std::string_view name) const {
    return list<int64_t>(name, HXR_ATTRIBUTE_INTS, "integers");
  }

  Shape ints(std::string_view name, Shape fallback) const {
    return has(name) ? Shape(ints(name).begin(), ints(name).end()) : std::move(fallback);
  }

  int64_t integer(std::string_view name) const { return single(name, ints(name)); }

  int64_t integer(std::string_view name, int64_t fallback) const {
    return has(name) ? integer(name) : fallback;
  }

  bool flag(std::string_view name, bool fallback = false) const {
    return has(name) ? integer(name) != 0 : fallback;
  }

  std::span<const double> floats(std::string_view name) const {
    return list<double>(name, HXR_ATTRIBUTE_FLOATS, "floats");
  }

  double real(std::string_view name) const { return single(name, floats(name)); }

  double real(std::string_view name, double fallback) const {
    return has(name) ? real(name) : fallback;
  }

  /// For names and other text. A string that may hold a NUL is read with `string` or `string_at`.
  std::span<const char* const> strings(std::string_view name) const {
    return list<const char*>(name, HXR_ATTRIBUTE_STRINGS, "text");
  }

  std::string_view string_at(std::string_view name, size_t index) const {
    const auto all = strings(name);
    require(index < all.size(), "the attribute '", name, "' has only ", all.size(), " values");
    const hxr_attribute* attribute = find(name);
    return HXR_HAS(hxr_attribute, attribute, lengths)
               ? std::string_view(all[index], attribute->lengths[index])
               : all[index];
  }

  std::string_view string(std::string_view name) const {
    single(name, strings(name));
    return string_at(name, 0);
  }

  std::string_view string(std::string_view name, std::string_view fallback) const {
    return has(name) ? string(name) : fallback;
  }

  /// The enumerator whose place among `names` the attribute's text has.
  template <class Enum>
  Enum choice(std::string_view name, std::initializer_list<std::string_view> names) const {
    const auto* found = std::ranges::find(names, string(name));
    supported_if(found != names.end(), "the ", name, " '", string(name), "' is not implemented");
    return static_cast<Enum>(found - names.begin());
  }

  TensorView tensor(std::string_view name) const {
    return list<hxr_tensor>(name, HXR_ATTRIBUTE_TENSOR, "a tensor").front();
  }

 private:
  const hxr_attribute* find(std::string_view name) const {
    for (const hxr_attribute* attribute : attributes()) {
      if (name == attribute->name) {
        return attribute;
      }
    }
    return nullptr;
  }

  template <class T>
  std::span<const T> list(std::string_view name, hxr_attribute_kind kind, const char* noun) const {
    const hxr_attribute* attribute = find(name);
    if (attribute == nullptr) {
      fail(HXR_ERROR_INVALID, "the attribute '", name, "' is missing");
    }
    require(attribute->kind == kind, "the attribute '", name, "' must hold ", noun);
    return {static_cast<const T*>(attribute->data), attribute->count};
  }

  template <class T>
  static T single(std::string_view name, std::span<const T> list) {
    require(list.size() == 1, "the attribute '", name, "' has ", list.size(), " values, not one");
    return list[0];
  }

  const hxr_node* node_;
};

inline Node Value::producer() const { return value_->producer; }

inline Node Value::only_user() const {
  return value_->num_users == 1 && !is_output() ? value_->users[0] : nullptr;
}

/// A graph's lists, copied once for easy loops.
struct Graph {
  explicit Graph(const hxr_graph* graph)
      : nodes(graph->nodes, graph->nodes + graph->num_nodes),
        inputs(values_of(graph->inputs, graph->num_inputs)),
        outputs(values_of(graph->outputs, graph->num_outputs)),
        num_values(graph->num_values) {}

  std::vector<Node> nodes;
  std::vector<Value> inputs;
  std::vector<Value> outputs;
  size_t num_values;
};

/// Counts a negative axis from the end, and checks the range.
inline int64_t normalize_axis(int64_t axis, int64_t rank) {
  require(axis >= -rank && axis < rank, "the axis ", axis, " is out of range for rank ", rank);
  return axis < 0 ? axis + rank : axis;
}

}  // namespace hexrun::sdk
