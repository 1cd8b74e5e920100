#include "ir/graph.hpp"

#include <utility>

#include "hexrun/limits.hpp"

namespace hexrun::core {
namespace {

std::vector<const hxr_value*> abi_of(const Values& values) {
  std::vector<const hxr_value*> list;
  for (const Value* value : values) {
    list.push_back(value != nullptr ? value->abi() : nullptr);
  }
  return list;
}

}  // namespace

Value::Value(const Graph& graph, size_t id, std::string name, const Tensor& type)
    : hxr_value{.struct_size = sizeof(hxr_value), .id = id}, known(type), graph_(graph) {
  hxr_value::type = &known;
  rename(std::move(name));
}

Value& Value::from(const hxr_value* value) {
  require(value != nullptr, "a value is null");
  return *static_cast<Value*>(const_cast<hxr_value*>(value));
}

Node* Value::producer() const {
  return hxr_value::producer != nullptr ? &Node::from(hxr_value::producer) : nullptr;
}

std::vector<Node*> Value::users() const {
  std::vector<Node*> nodes(users_.size());
  std::ranges::transform(users_, nodes.begin(), [](auto* user) { return &Node::from(user); });
  return nodes;
}

const Constant& Value::loadable() const {
  if (!constant_) {
    fail(HXR_ERROR_INTERNAL, "'", name_, "' is not a constant that can be loaded now");
  }
  return *constant_;
}

void Value::materialize() {
  if (is_constant() && known.data == nullptr) {
    known = load();
  }
}

void Value::set_range(const double* ends) {
  if (ends != nullptr) {
    ends_ = {ends[0], ends[1]};
    range = ends_.data();
  }
}

void Value::rename(std::string name) {
  name_ = std::move(name);
  hxr_value::name = name_.c_str();
}

void Value::add_user(Node& node, size_t slot) {
  node.user_places_[slot] = users_.size();
  users_.push_back(node.abi());
  user_slots_.push_back(slot);
  hxr_value::users = users_.data();
  num_users = users_.size();
}

/// The last user takes its place.
void Value::remove_user(const Node& node, size_t slot) {
  const size_t place = node.user_places_[slot];
  users_[place] = users_.back();
  user_slots_[place] = user_slots_.back();
  Node::from(users_[place]).user_places_[user_slots_[place]] = place;
  users_.pop_back();
  user_slots_.pop_back();
  num_users = users_.size();
}

Node::Node(Operation operation)
    : hxr_node{.struct_size = sizeof(hxr_node)}, operation_(std::move(operation)) {
  for (const auto& attribute : operation_.attributes) {
    abi_attributes_.push_back(attribute.get());
  }
  version = operation_.version;
  domain = operation_.domain.c_str();
  op = operation_.op.c_str();
  name = operation_.name.c_str();
  hxr_node::definition = operation_.definition;
  num_attributes = abi_attributes_.size();
  attributes = abi_attributes_.data();
}

bool Node::needs_constant(size_t input) const {
  return in_mask(definition().constant_inputs, input) ||
         (definition().needs_constant != nullptr && definition().needs_constant(this, input) != 0);
}

Node& Node::from(const hxr_node* node) { return *static_cast<Node*>(const_cast<hxr_node*>(node)); }

std::vector<Node*> Graph::node_list() {
  std::vector<Node*> list(nodes_.size());
  std::ranges::transform(nodes_, list.begin(), [](Node& node) { return &node; });
  return list;
}

Tensors Graph::input_types() const {
  Tensors types;
  for (const Value* input : inputs_) {
    types.push_back(input->known.type());
  }
  return types;
}

Tensors Graph::output_types() const {
  Tensors types;
  for (const Output& output : outputs_) {
    types.push_back(output.value->known.type());
  }
  return types;
}

Value* Graph::add_value(std::string name, const Tensor& type) {
  require(values_.size() < kMaxTensors, "the graph has more than ", kMaxTensors,
          " tensors, which is the limit");
  return &values_.emplace_back(*this, values_.size(), std::move(name), type);
}

Value* Graph::add_input(std::string name, const Tensor& type) {
  return inputs_.emplace_back(add_value(std::move(name), type.type()));
}

Value* Graph::add_constant(std::string name, std::shared_ptr<const Constant> constant) {
  Value* value = add_value(std::move(name), constant->type());
  value->flags |= HXR_VALUE_CONSTANT;
  value->constant_ = std::move(constant);
  return value;
}

void Graph::add_output(std::string name, Value* value) {
  value->flags |= HXR_VALUE_OUTPUT;
  value->output_places_.push_back(outputs_.size());
  outputs_.push_back({std::move(name), value});
}

void Graph::clear_outputs() {
  for (const Output& output : outputs_) {
    output.value->flags &= ~HXR_VALUE_OUTPUT;
    output.value->output_places_.clear();
  }
  outputs_.clear();
}

Node& Graph::add_node(Operation operation, Values inputs,
                      const std::vector<std::string>& output_names, const Node* before) {
  const auto position =
      nodes_.emplace(before != nullptr ? before->position_ : nodes_.end(), std::move(operation));
  Node& node = *position;
  node.position_ = position;
  node.inputs_ = std::move(inputs);
  node.user_places_.resize(node.inputs_.size());
  for (size_t slot = 0; slot < node.inputs_.size(); ++slot) {
    if (Value* input = node.inputs_[slot]) {
      input->add_user(node, slot);
    }
  }
  for (const std::string& name : output_names) {
    node.outputs_.emplace_back(add_value(name, {}))->hxr_value::producer = node.abi();
  }
  node.abi_inputs_ = abi_of(node.inputs_);
  node.abi_outputs_ = abi_of(node.outputs_);
  node.hxr_node::inputs = node.abi_inputs_.data();
  node.hxr_node::outputs = node.abi_outputs_.data();
  node.num_inputs = node.inputs_.size();
  node.num_outputs = node.outputs_.size();
  return node;
}

void Graph::replace(Value& old, Value& replacement) {
  const std::vector<size_t> slots = std::exchange(old.user_slots_, {});
  const std::vector<const hxr_node*> users = std::exchange(old.users_, {});
  old.num_users = 0;
  for (size_t i = 0; i < users.size(); ++i) {
    Node& user = Node::from(users[i]);
    user.inputs_[slots[i]] = &replacement;
    user.abi_inputs_[slots[i]] = replacement.abi();
    replacement.add_user(user, slots[i]);
  }
  old.flags &= ~HXR_VALUE_OUTPUT;
  for (const size_t place : std::exchange(old.output_places_, {})) {
    outputs_[place].value = &replacement;
    replacement.output_places_.push_back(place);
    replacement.flags |= HXR_VALUE_OUTPUT;
  }
  replacement.set_range(replacement.range != nullptr ? replacement.range : old.range);
  replacement.mark_probabilities(old.holds_probabilities());
  if (replacement.name().empty()) {
    replacement.rename(old.name());
  }
}

void Graph::remove(Node& node) {
  for (size_t slot = 0; slot < node.inputs_.size(); ++slot) {
    if (Value* input = node.inputs_[slot]) {
      input->remove_user(node, slot);
    }
  }
  for (Value* output : node.outputs_) {
    output->hxr_value::producer = nullptr;
  }
  nodes_.erase(node.position_);
}

void Graph::remove_unused(Values values) {
  while (!values.empty()) {
    Node* node = values.back() != nullptr ? values.back()->producer() : nullptr;
    values.pop_back();
    if (node != nullptr && std::ranges::none_of(node->outputs(), &Value::is_used)) {
      values.insert(values.end(), node->inputs().begin(), node->inputs().end());
      remove(*node);
    }
  }
}

void Graph::remove_unused() {
  Values all(values_.size());
  std::ranges::transform(values_, all.begin(), [](Value& value) { return &value; });
  remove_unused(std::move(all));
}

void Graph::release_constants() {
  for (Value& value : values_) {
    value.constant_.reset();
  }
}

HeldElements Graph::hold_constants() const {
  HeldElements held;
  for (const Value& value : values_) {
    if (value.constant_) {
      value.constant_->hold(held);
    }
  }
  for (const Node& node : nodes_) {
    for (const auto& attribute : node.operation().attributes) {
      if (attribute->body() != nullptr) {
        std::ranges::move(attribute->body()->hold_constants(), std::back_inserter(held));
      }
    }
  }
  return held;
}

const hxr_graph* Graph::seal(size_t num_captures) {
  num_captures_ = num_captures;
  abi_nodes_.resize(nodes_.size());
  std::ranges::transform(nodes_, abi_nodes_.begin(), &Node::abi);
  abi_inputs_ = abi_of(inputs_);
  abi_outputs_.clear();
  for (const Output& output : outputs_) {
    abi_outputs_.push_back(output.value->abi());
  }
  abi_ = {
      .struct_size = sizeof abi_,
      .num_nodes = abi_nodes_.size(),
      .nodes = abi_nodes_.data(),
      .num_inputs = abi_inputs_.size(),
      .inputs = abi_inputs_.data(),
      .num_outputs = abi_outputs_.size(),
      .outputs = abi_outputs_.data(),
      .num_values = values_.size(),
  };
  return &abi_;
}

}  // namespace hexrun::core
