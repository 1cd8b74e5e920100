#include "loader/builder.hpp"

#include "base/boundary.hpp"
#include "hexrun/limits.hpp"
#include "loader/source.hpp"

namespace hexrun::core {

namespace {

/// The node that lent a new node its very name, among the few that lead up to `last`. It may be
/// null.
const Node* find_namesake(const Node* last, const char* name, int steps = 3) {
  if (last == nullptr || last->operation().name.c_str() == name) {
    return last;
  }
  const Node* found = nullptr;
  for (size_t i = 0;
       steps > 0 && found == nullptr && i < std::min<size_t>(last->inputs().size(), 2); ++i) {
    const Value* input = last->inputs()[i];
    found = input != nullptr ? find_namesake(input->producer(), name, steps - 1) : nullptr;
  }
  return found;
}

}  // namespace

template <auto Method, class... Arguments>
hxr_status Builder::forward(hxr_builder* builder, Arguments... arguments) {
  return guard([&] { (static_cast<Builder*>(builder)->*Method)(arguments...); });
}

Builder::Builder(Graph& graph, Context context)
    : hxr_builder{.struct_size = sizeof(hxr_builder),
                  .add_constant = forward<&Builder::constant>,
                  .add_node = forward<&Builder::node>,
                  .add_input = forward<&Builder::input>,
                  .add_output = forward<&Builder::output>,
                  .begin_body = forward<&Builder::begin>,
                  .end_body = forward<&Builder::end>,
                  .attach_lod = forward<&Builder::lod>,
                  .suggest_shape = forward<&Builder::suggest>,
                  .offer_input = forward<&Builder::offer>},
      graph_(graph),
      context_(std::move(context)) {}

void Builder::constant(const char* name, const hxr_tensor* tensor, const hxr_value** value) {
  if (tensor == nullptr) {
    *value = graph_.add_constant("", std::make_shared<Constant>(Tensor().allocated()))->abi();
    return;
  }
  const Tensor given = Tensor::borrow(tensor);
  require(given.has_shape() && given.has_elements(), "a constant has no shape or no elements");
  check_booleans(given);
  auto elements = context_.source != nullptr ? context_.source->map_constant(given) : nullptr;
  if (!elements) {
    elements = std::make_shared<Constant>(given.cloned());
  }
  *value = graph_.add_constant(std::string(or_empty(name)), std::move(elements))->abi();
}

/// Appends the captures of the node's bodies to `inputs`.
Operation Builder::describe(const hxr_node_spec& spec, Values& inputs) {
  Operation operation{.domain = std::string(or_empty(spec.domain)),
                      .op = std::string(or_empty(spec.op)),
                      .version = spec.version,
                      .name = std::string(or_empty(spec.name))};
  require(!operation.op.empty(), "a node has no operator");
  operation.definition = context_.registry->find_op(operation.domain, operation.op, spec.version);
  operation.source_op = operation.op;
  if (context_.replaced != nullptr && spec.name == nullptr) {
    operation.name = context_.replaced->operation().name;
    operation.source_op = context_.replaced->operation().source_op;
  } else if (const Node* namesake = find_namesake(context_.replaced, spec.name)) {
    operation.source_op = namesake->operation().source_op;
  }
  for (const hxr_attribute& attribute : adopt_all(spec.attributes, spec.num_attributes)) {
    const bool is_body = attribute.kind == HXR_ATTRIBUTE_GRAPH && ended_.contains(attribute.data);
    const Body* body = is_body ? ended_.at(attribute.data) : nullptr;
    operation.attributes.push_back(
        std::make_shared<Attribute>(attribute, is_body ? body->graph : nullptr));
    if (is_body) {
      const Values& captured = body->builder->captured_;
      inputs.insert(inputs.end(), captured.begin(), captured.end());
      operation.num_captures += captured.size();
    }
  }
  return operation;
}

void Builder::node(const hxr_node_spec* foreign, const hxr_value** outputs) {
  const hxr_node_spec spec = adopt(foreign);
  require(spec.inputs != nullptr || spec.num_inputs == 0, "a node's list of inputs is null");
  Values inputs;
  for (const hxr_value* input : std::span(spec.inputs, spec.num_inputs)) {
    inputs.push_back(input != nullptr ? reach(Value::from(input)) : nullptr);
  }
  require(spec.num_outputs > 0, "a node has no outputs");
  for (Builder* around = this; around != nullptr; around = around->parent_) {
    check_node_count(++around->num_nodes_);
  }
  std::vector<std::string> names(spec.num_outputs);
  if (spec.output_names != nullptr) {
    std::transform(spec.output_names, spec.output_names + names.size(), names.begin(), or_empty);
  }
  Operation operation = describe(spec, inputs);
  const Node* before = context_.legalize ? context_.replaced : nullptr;
  Node& added = graph_.add_node(std::move(operation), std::move(inputs), names, before);
  added.pin = context_.replaced != nullptr ? context_.replaced->pin : "";
  added.origin = context_.replaced != nullptr ? context_.replaced->origin : 0;
  for (const Value* result : context_.legalize ? context_.legalize(added) : added.outputs()) {
    *outputs++ = result != nullptr ? result->abi() : nullptr;
  }
}

void Builder::input(const char* name, const hxr_tensor* type, const hxr_value** value) {
  require(!context_.legalize, "a lowering cannot add an input");
  require(captured_.empty(), "a body's inputs must come before its nodes");
  // A body's inputs take their types from the node that runs it.
  const bool untyped = parent_ != nullptr && adopt(type).dtype == HXR_NO_DTYPE;
  *value = graph_.add_input(std::string(or_empty(name)), untyped ? Tensor() : Tensor::borrow(type))
               ->abi();
}

void Builder::output(const char* name, const hxr_value* value) {
  require(!context_.legalize, "a lowering cannot add an output");
  graph_.add_output(std::string(or_empty(name)), reach(Value::from(value)));
}

void Builder::lod(const hxr_value* value, const hxr_value* offsets) {
  reach(Value::from(value))->lod = reach(Value::from(offsets));
}

void Builder::suggest(const hxr_value* input, const hxr_tensor* type) {
  reach(Value::from(input))->suggested = std::make_shared<Tensor>(Tensor::borrow(type).type());
}

void Builder::offer(const hxr_value* constant, const hxr_tensor* type) {
  Value& value = Value::from(constant);
  require(context_.makes_model && parent_ == nullptr && &value.graph() == &graph_ &&
              value.is_constant() && !value.name().empty(),
          "only a named constant of the outermost graph can be an input's default");
  value.optional_input = std::make_shared<Tensor>(Tensor::borrow(type).type());
}

void Builder::begin(hxr_builder** body) {
  check_nesting(depth_ + 1);
  Body& added = bodies_.emplace_back();
  added.graph = std::make_shared<Graph>();
  added.builder = std::make_unique<Builder>(*added.graph, Context{.registry = context_.registry,
                                                                  .source = context_.source,
                                                                  .replaced = context_.replaced});
  added.builder->parent_ = this;
  added.builder->as_body_ = &added;
  added.builder->depth_ = depth_ + 1;
  *body = added.builder.get();
}

void Builder::end(const hxr_graph** graph) {
  require(parent_ != nullptr, "only a body's builder can be ended");
  *graph = graph_.seal(captured_.size());
  parent_->ended_[*graph] = as_body_;
}

/// This graph's value for one that may belong to a graph around it.
Value* Builder::reach(Value& value) {
  if (&value.graph() == &graph_) {
    return &value;
  }
  require(parent_ != nullptr, "'", value.name(), "' belongs to another graph");
  if (!captures_.contains(&value)) {
    captured_.push_back(parent_->reach(value));
    captures_[&value] = graph_.add_input(value.name(), value.known);
  }
  return captures_[&value];
}

}  // namespace hexrun::core
