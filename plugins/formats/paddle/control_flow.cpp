// Paddle's bodies have no parameters and no results: they write the variables around them. Here
// those writes become the results of the host's branches and loops, each with its offsets.
#include "scope.hpp"

namespace hexrun::paddle {
namespace {

using sdk::Value;
using sdk::Values;

size_t body_of(const Operator& op) {
  const std::optional<int64_t> block = op.integer("sub_block");
  require(block.has_value(), "attribute 'sub_block' is missing");
  return *block;
}

}  // namespace

/// The variables that the operator's bodies write and that matter beyond them: they have a value
/// before, or some other block reads them. The rest are temporaries, which need not be carried.
Names Scope::results_of(const Operator& op) const {
  Names results;
  std::ranges::copy_if(nesting_.writes(op), std::back_inserter(results), [&](const auto& name) {
    return nesting_.is_read_outside(name, op) || find(name).has_value();
  });
  return results;
}

/// Each variable's tensor, which may be absent, and then its offsets.
Values Scope::values_of(const Names& names) const {
  Values values;
  for (const std::string& name : names) {
    const std::optional<Binding> found = find(name);
    values.push_back(found ? found->tensor : builder_.absent());
    values.push_back(lod_or_none(found.value_or(Binding())));
  }
  return values;
}

void Scope::add_control(const sdk::NodeSpec& spec, const Names& names) {
  std::vector<const char*> output_names;
  for (const std::string& name : names) {
    output_names.insert(output_names.end(), {name.c_str(), ""});
  }
  sdk::NodeSpec whole = spec;
  whole.domain = "core";
  whole.num_outputs = output_names.size();
  whole.output_names = output_names.data();
  const Values outputs = names.empty() ? Values() : builder_.node(whole);
  for (size_t i = 0; i < names.size(); ++i) {
    bind(names[i], {outputs[2 * i], outputs[2 * i + 1]});
    builder_.attach_lod(outputs[2 * i], outputs[2 * i + 1]);
  }
}

/// A body that runs `block`, if there is one, and gives `results`. If it carries variables it is a
/// loop's, and the first of those, the condition, also comes before the results.
const hxr_graph* Scope::add_body(std::optional<size_t> block, const Names& carried,
                                 const Names& results) const {
  return builder_.body([&](sdk::Builder builder) {
    Scope body(program_, nesting_, block.value_or(block_), builder, this);
    for (const std::string& name : carried) {
      const Value tensor = builder.input(name.c_str(), {});
      body.bind(name, {tensor, builder.input("", {})});
    }
    if (block) {
      body.add_operators();
    }
    if (!carried.empty()) {
      builder.output("", body.read(carried[0]).tensor);
    }
    for (const Value value : body.values_of(results)) {
      builder.output("", value);
    }
  });
}

void Scope::add_while(const Operator& op, const std::string& name) {
  const size_t block = body_of(op);
  const std::string& condition = op.argument(op.inputs, "Condition");
  Names carried{condition};
  std::ranges::remove_copy(results_of(op), std::back_inserter(carried), condition);
  Values inputs = values_of(carried);
  inputs.insert(inputs.begin(), read(condition).tensor);
  add_control({.op = "loop",
               .inputs = inputs,
               .attributes = {{"body", Attribute(add_body(block, carried, carried))}},
               .name = name.c_str()},
              carried);
}

void Scope::add_conditional(const Operator& op, const std::string& name) {
  const size_t block = body_of(op);
  const std::optional<size_t> otherwise = op.integer("else_block");
  const Names results = results_of(op);

  Value condition = read(op.argument(op.inputs, "Cond")).tensor;
  if (op.integer("is_scalar_condition").value_or(0) == 0) {
    Values inputs;
    for (const std::string& input : op.inputs.contains("Input") ? op.inputs.at("Input") : Names()) {
      inputs.push_back(read(input).tensor);
    }
    condition = builder_.node(
        {.op = "none_empty", .inputs = inputs, .domain = "paddle", .name = name.c_str()})[0];
  }
  add_control({.op = "branch",
               .inputs = {condition},
               .attributes = {{"else", Attribute(add_body(otherwise, {}, results))},
                              {"then", Attribute(add_body(block, {}, results))}},
               .name = name.c_str()},
              results);
}

void Scope::add_select(const Operator& op, const std::string& name) {
  sdk::NodeSpec spec{.op = "branch",
                     .inputs = {read(op.argument(op.inputs, "Mask")).tensor},
                     .name = name.c_str()};
  op.argument(op.inputs, "X");
  for (const std::string& choice : op.inputs.at("X")) {
    spec.attributes.emplace_back(text(spec.attributes.size()),
                                 Attribute(add_body(std::nullopt, {}, {choice})));
  }
  add_control(spec, {op.argument(op.outputs, "Out")});
}

/// Inlines a `subgraph`, which Paddle-Lite made for one accelerator, so that any device can run it.
void Scope::add_inline(const Operator& op) {
  Scope part(program_, nesting_, body_of(op), builder_, this);
  part.add_operators();
  for (const auto& [name, binding] : part.bindings_) {
    bind(name, binding);
  }
}

}  // namespace hexrun::paddle
