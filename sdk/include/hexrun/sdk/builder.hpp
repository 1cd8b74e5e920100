// Adds constants and nodes to the host's graph.
#pragma once

#include "hexrun/sdk/attribute.hpp"
#include "hexrun/sdk/graph.hpp"

namespace hexrun::sdk {

using Values = std::vector<Value>;

struct NodeSpec {
  const char* op;
  Values inputs;
  Attributes attributes;
  size_t num_outputs = 1;
  const char* domain = "base";
  int32_t version = 1;
  const char* name = nullptr;
  const char* const* output_names = nullptr;
};

class Builder {
 public:
  explicit Builder(hxr_builder* builder) : builder_(builder) {}

  /// Adds a node of the `base` op set that has one output.
  Value op(const char* name, Values inputs, Attributes attributes = {}) const {
    return node({name, std::move(inputs), std::move(attributes)})[0];
  }

  Values node(const NodeSpec& spec) const {
    const size_t count = spec.attributes.size();
    std::vector<Attribute::StringTable> strings(count);
    std::vector<hxr_attribute> attributes(count);
    std::vector<const hxr_attribute*> pointers(count);
    for (size_t i = 0; i < count; ++i) {
      attributes[i] = spec.attributes[i].to_abi(strings[i]);
      pointers[i] = &attributes[i];
    }
    return add(spec, pointers);
  }

  /// Adds a node like `model`, with its name and attributes, that reads other inputs.
  Values copy(Node model, Values inputs) const {
    return add({.op = model.get()->op,
                .inputs = std::move(inputs),
                .num_outputs = model.num_outputs(),
                .domain = model.get()->domain,
                .version = model.version(),
                .name = model.name()},
               model.attributes());
  }

  Value constant(const TensorView& tensor, const char* name = nullptr) const {
    const hxr_value* value = nullptr;
    check(builder_->add_constant(builder_, name, &tensor, &value));
    return value;
  }

  /// A constant of rank 1.
  template <class T>
  Value list(const std::vector<T>& elements) const {
    return constant({dtype_of<T>(), Shape{std::ssize(elements)}, elements.data()});
  }

  Value ints(const Shape& elements) const { return list(elements); }

  /// A constant of rank 0.
  Value scalar(double number, hxr_dtype dtype) const {
    const Value exact = constant({HXR_F64, {}, &number});
    return op("cast", {exact}, {{"to", dtype}});
  }

  Value input(const char* name, const TensorView& type) const {
    const hxr_value* value = nullptr;
    check(builder_->add_input(builder_, name, &type, &value));
    return value;
  }

  void output(const char* name, Value value) const {
    check(builder_->add_output(builder_, name, value.get()));
  }

  Value absent() const {
    const hxr_value* value = nullptr;
    check(builder_->add_constant(builder_, nullptr, nullptr, &value));
    return value;
  }

  void attach_lod(Value value, Value lod) const {
    check(builder_->attach_lod(builder_, value.get(), lod.get()));
  }

  void suggest_shape(Value input, const TensorView& type) const {
    check(builder_->suggest_shape(builder_, input.get(), &type));
  }

  /// A host that has no optional inputs keeps the constant.
  void offer_input(Value constant, const TensorView& type) const {
    if (HXR_HAS(hxr_builder, builder_, offer_input)) {
      check(builder_->offer_input(builder_, constant.get(), &type));
    }
  }

  /// Calls `fill(Builder)` to make a nested graph, for an attribute of the next node.
  template <class Fill>
  const hxr_graph* body(const Fill& fill) const {
    hxr_builder* nested = nullptr;
    check(builder_->begin_body(builder_, &nested));
    fill(Builder(nested));
    const hxr_graph* graph = nullptr;
    check(nested->end_body(nested, &graph));
    return graph;
  }

 private:
  Values add(const NodeSpec& spec, std::span<const hxr_attribute* const> attributes) const {
    std::vector<const hxr_value*> inputs(spec.inputs.size());
    std::ranges::transform(spec.inputs, inputs.begin(), &Value::get);
    const hxr_node_spec plain{
        .struct_size = sizeof plain,
        .version = spec.version,
        .domain = spec.domain,
        .op = spec.op,
        .name = spec.name,
        .num_inputs = inputs.size(),
        .inputs = inputs.data(),
        .num_outputs = spec.num_outputs,
        .output_names = spec.output_names,
        .num_attributes = attributes.size(),
        .attributes = attributes.data(),
    };
    std::vector<const hxr_value*> outputs(spec.num_outputs);
    check(builder_->add_node(builder_, &plain, outputs.data()));
    return {outputs.begin(), outputs.end()};
  }

  hxr_builder* builder_;
};

}  // namespace hexrun::sdk
