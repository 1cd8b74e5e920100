// A graph in the ABI's plain structs, built by hand, so that the SDK's helpers are tested with no
// core. It infers nothing: a test states each shape.
#pragma once

#include <deque>

#include "hexrun/sdk/attribute.hpp"
#include "hexrun/sdk/backend.hpp"

namespace hexrun::sdk {

class TestGraph {
 public:
  /// Installs a host whose only service is to load constants.
  TestGraph() { host = &kHost; }

  Value input(const Shape& shape, hxr_dtype dtype = HXR_F32) { return &add_value(shape, dtype); }

  template <class T>
  Value constant(const Shape& shape, const std::vector<T>& elements) {
    hxr_value& value = add_value(shape, dtype_of<T>());
    ValueStorage& storage = values_.back();
    const auto bytes = std::as_bytes(std::span(elements));
    storage.bytes.assign(bytes.begin(), bytes.end());
    storage.type.data = storage.bytes.data();
    value.flags |= HXR_VALUE_CONSTANT;
    return &value;
  }

  Value zeros(const Shape& shape) {
    return constant(shape, std::vector<float>(count_elements(shape)));
  }

  /// Adds a node with one output, and returns that.
  Value op(const char* name, const std::vector<Value>& inputs, const Shape& shape,
           Attributes attributes = {}, hxr_dtype dtype = HXR_F32, const char* domain = "base") {
    NodeStorage& node = nodes_.emplace_back();
    node.attributes = std::move(attributes);
    for (const Attribute& attribute : node.attributes) {
      node.attribute_pointers.push_back(
          &attributes_.emplace_back(attribute.to_abi(strings_.emplace_back())));
    }
    for (const Value input : inputs) {
      node.inputs.push_back(input.get());
      add_user(input, &node.abi);
    }
    hxr_value& output = add_value(shape, dtype);
    output.producer = &node.abi;
    node.output = &output;
    static constexpr hxr_op kNoFlags{.struct_size = sizeof(hxr_op)};
    node.abi = {.struct_size = sizeof(hxr_node),
                .domain = domain,
                .op = name,
                .name = name,
                .definition = &kNoFlags,
                .num_inputs = node.inputs.size(),
                .inputs = node.inputs.data(),
                .num_outputs = 1,
                .outputs = &node.output,
                .num_attributes = node.attribute_pointers.size(),
                .attributes = node.attribute_pointers.data()};
    return &output;
  }

  /// The same, for a node whose output has the shape of its first input.
  Value map(const char* name, const std::vector<Value>& inputs, Attributes attributes = {}) {
    return op(name, inputs, inputs[0].type().copy_shape(), std::move(attributes));
  }

  void mark_output(Value value) { values_[value.id()].abi.flags |= HXR_VALUE_OUTPUT; }

  size_t num_values() const { return values_.size(); }

  /// The result is valid until the next value is added.
  Shapes shapes() const { return Shapes(types_.data()); }

 private:
  struct ValueStorage {
    Shape shape;
    std::vector<std::byte> bytes;
    TensorView type;
    std::vector<const hxr_node*> users;
    hxr_value abi;
  };

  struct NodeStorage {
    std::vector<const hxr_value*> inputs;
    const hxr_value* output;
    Attributes attributes;
    std::vector<const hxr_attribute*> attribute_pointers;
    hxr_node abi;
  };

  static hxr_status load_constant(const hxr_value* value, const hxr_tensor** tensor) {
    *tensor = value->type;
    return HXR_OK;
  }

  static void release_constant(const hxr_tensor* /*tensor*/) {}

  static constexpr hxr_host kHost{.struct_size = sizeof(hxr_host),
                                  .load_constant = load_constant,
                                  .release_constant = release_constant};

  hxr_value& add_value(const Shape& shape, hxr_dtype dtype) {
    ValueStorage& value = values_.emplace_back();
    value.shape = shape;
    value.type = TensorView(dtype, value.shape);
    value.abi = {
        .struct_size = sizeof(hxr_value), .id = types_.size(), .name = "", .type = &value.type};
    types_.push_back(&value.type);
    return value.abi;
  }

  void add_user(Value input, const hxr_node* user) {
    ValueStorage& value = values_[input.id()];
    value.users.push_back(user);
    value.abi.num_users = value.users.size();
    value.abi.users = value.users.data();
  }

  // The structs point into each other, and a deque never moves its elements.
  std::deque<ValueStorage> values_;
  std::deque<NodeStorage> nodes_;
  std::deque<hxr_attribute> attributes_;
  std::deque<Attribute::StringTable> strings_;
  std::vector<const hxr_tensor*> types_;
};

}  // namespace hexrun::sdk
