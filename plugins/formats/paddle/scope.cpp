#include "scope.hpp"

#include "lod_rules.hpp"

namespace hexrun::paddle {
namespace {

using sdk::Value;

/// Slots that only training or one vendor's runtime reads. Some name the operator's own weights.
bool is_unread(std::string_view slot) {
  static const std::set<std::string_view> slots{
      "BatchCellPreAct", "Out2InIdx",      "Out2InWeights", "InAccum",     "InState",
      "OutAccum",        "OutState",       "BatchGate",     "BatchHidden", "BatchResetHiddenPrev",
      "DropoutState",    "InputMax",       "MeanOut",       "OutputMax",   "Reserve",
      "ReserveSpace",    "SavedMean",      "SavedVariance", "Unread",      "VarianceOut",
      "XShape",          "MomentumTensor", "Seed",          "Iter",        "X_W"};
  return slots.contains(slot);
}

}  // namespace

Scope::Scope(const Program& program, const Nesting& nesting, size_t block, sdk::Builder builder,
             const Scope* outer)
    : program_(program), nesting_(nesting), block_(block), builder_(builder), outer_(outer) {}

const Variable* Scope::find_variable(const std::string& name) const {
  const auto& variables = program_.blocks[block_].variables;
  if (const auto found = variables.find(name); found != variables.end()) {
    return &found->second;
  }
  return outer_ != nullptr ? outer_->find_variable(name) : nullptr;
}

const Variable& Scope::variable(const std::string& name) const {
  const Variable* found = find_variable(name);
  require(found != nullptr, "the variable '", name, "' is not declared");
  return *found;
}

/// A tensor array starts empty.
std::optional<Binding> Scope::find(const std::string& name) const {
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    if (const auto found = scope->bindings_.find(name); found != scope->bindings_.end()) {
      return found->second;
    }
  }
  const Variable* declared = find_variable(name);
  if (declared != nullptr && declared->kind == VariableKind::kArray) {
    return Binding{builder_.ints({})};
  }
  return std::nullopt;
}

Binding Scope::read(const std::string& name) const {
  const std::optional<Binding> found = find(name);
  if (!found) {
    fail(HXR_ERROR_INVALID, "'", name,
         "' is not a weight of the file, and no operator has written it",
         name.ends_with("_max") ? ": Paddle-Lite saved this model without its _max tensors, so its "
                                  "weights cannot be recovered; load the original model"
                                : "");
  }
  return *found;
}

Value Scope::lod_or_none(const Binding& binding) const {
  return binding.lod ? binding.lod : builder_.ints({});
}

std::map<const Operator*, Value> Scope::add_operators() {
  std::map<const Operator*, Value> fetched;
  const std::vector<Operator>& operators = program_.blocks[block_].operators;
  for (size_t i = 0; i < operators.size(); ++i) {
    const std::string name = text(operators[i].type, "_", block_ > 0 ? text(block_, ".") : "", i);
    in_node([&] { add_operator(operators[i], name); }, name);
    if (operators[i].type == "fetch") {
      fetched[&operators[i]] = read(operators[i].argument(operators[i].inputs, "X")).tensor;
    }
  }
  return fetched;
}

void Scope::add_operator(const Operator& op, const std::string& name) {
  if (op.type == "@move") {
    add_move(op);
  } else if (op.type == "while") {
    add_while(op, name);
  } else if (op.type == "conditional_block" || op.type == "conditional_block_infer") {
    add_conditional(op, name);
  } else if (op.type == "select_input") {
    add_select(op, name);
  } else if (op.type == "subgraph") {
    add_inline(op);
  } else if (op.type != "feed" && op.type != "fetch") {
    add_ordinary(op, name);
  }
}

/// Reads all before it writes any, so that two variables can swap.
void Scope::add_move(const Operator& op) {
  std::vector<Binding> values;
  for (const std::string& name : op.inputs.at("X")) {
    values.push_back(read(name));
  }
  const Names& targets = op.outputs.at("Out");
  require(values.size() == targets.size(), "a block must pass on a value for each of its ",
          targets.size(), " results, but passes ", values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    bind(targets[i], values[i]);
  }
}

sdk::Attributes Scope::attributes_of(const Operator& op) const {
  sdk::Attributes attributes;
  for (const auto& [name, value] : op.attributes) {
    attributes.emplace_back(name, value);
  }
  // Paddle-Lite names the scales of a weight that it has quantised after that weight's variable.
  for (const auto& [slot, names] : op.inputs) {
    const std::string weight =
        names.empty() ? "" : names[0].substr(0, names[0].find("/target_trans"));
    if (const auto scales = op.attributes.find(weight + "_quant_scale");
        scales != op.attributes.end()) {
      attributes.emplace_back(slot + "@scale", scales->second);
    }
  }
  // What comes out of an array has no type but the one that is declared.
  static const std::set<std::string_view> readers{"array_pop", "read_from_array", "slice_array",
                                                  "slice_array_dense", "tensor_array_to_tensor"};
  if (readers.contains(op.type)) {
    attributes.emplace_back("@dtype", variable(op.argument(op.outputs, "Out")).type_code);
  }
  return attributes;
}

void Scope::add_ordinary(const Operator& op, const std::string& name) {
  sdk::NodeSpec spec{.op = op.type.c_str(),
                     .attributes = attributes_of(op),
                     .domain = "paddle",
                     .name = name.c_str()};
  Slots inputs = op.inputs;
  if (op.type == "write_to_array" && !inputs.contains("Array")) {
    inputs["Array"] = {op.argument(op.outputs, "Out")};
  }
  Names input_slots;
  for (const auto& [slot, names] : inputs) {
    for (const std::string& variable : is_unread(slot) ? Names() : names) {
      spec.inputs.push_back(read(variable).tensor);
      input_slots.push_back(slot);
      if (reads_lod(op, slot)) {
        spec.inputs.push_back(lod_or_none(read(variable)));
        input_slots.push_back(slot + "@lod");
      }
    }
  }
  Value inherited;
  for (const std::string_view slot : lod_sources(op)) {
    const auto found = inputs.find(slot);
    inherited = inherited || found == inputs.end() || found->second.empty()
                    ? inherited
                    : read(found->second[0]).lod;
  }

  Names output_slots;
  std::vector<const char*> output_names;
  for (const auto& [slot, names] : op.outputs) {
    for (size_t i = 0; i < names.size() && !is_unread(slot); ++i) {
      output_slots.push_back(slot);
      output_names.push_back(names[i].c_str());
      if (makes_lod(op, slot)) {
        output_slots.push_back(slot + "@lod");
        output_names.push_back("");
      }
    }
  }
  if (output_names.empty()) {
    return;
  }
  spec.attributes.emplace_back("@inputs", Attribute(input_slots));
  spec.attributes.emplace_back("@outputs", Attribute(output_slots));
  spec.num_outputs = output_names.size();
  spec.output_names = output_names.data();
  const sdk::Values outputs = builder_.node(spec);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const size_t tensor = i;
    const Binding binding{outputs[tensor],
                          makes_lod(op, output_slots[tensor]) ? outputs[++i] : inherited};
    bind(output_names[tensor], binding);
    if (binding.lod) {
      builder_.attach_lod(binding.tensor, binding.lod);
    }
  }
}

}  // namespace hexrun::paddle
