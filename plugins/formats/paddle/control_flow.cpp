// Paddle's bodies have no parameters and no results: they write the variables around them. Here
// those writes become the results of the host's branches and loops, each with its offsets.
#include "scope.hpp"

namespace hexrun::paddle {
namespace {

using sdk::Value;
using sdk::Values;

constexpr std::array<std::string_view, 2> kBodyAttributes{"sub_block", "else_block"};

}  // namespace

size_t Scope::block_of(const Operator& op, std::string_view attribute) const {
  const int64_t index = op.integer(attribute).value_or(-1);
  require(index > 0 && index < std::ssize(program_.blocks), "its ", attribute, " ", index,
          " is no block of the program");
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    require(scope->block_ != static_cast<size_t>(index), "block ", index, " contains itself");
  }
  return index;
}

/// Adds the outer variables that a block, or one within it, writes.
void Scope::find_writes(size_t block, NameSet& names, std::set<size_t> enclosing) const {
  constexpr size_t kMaxNesting = 64;
  require(enclosing.insert(block).second && enclosing.size() <= kMaxNesting, "block ", block,
          " contains itself");
  NameSet written;
  for (const Operator& op : program_.blocks[block].operators) {
    bool has_body = false;
    for (const std::string_view attribute : kBodyAttributes) {
      if (op.integer(attribute)) {
        find_writes(block_of(op, attribute), written, enclosing);
        has_body = true;
      }
    }
    for (const auto& [slot, variables] : has_body ? Slots() : op.outputs) {
      written.insert(variables.begin(), variables.end());
    }
  }
  std::erase_if(written, [&](const std::string& name) {
    return program_.blocks[block].variables.contains(name);
  });
  names.merge(written);
}

/// Whether a variable that these blocks write matters beyond them: it has a value before them, or
/// some other block names it. The rest are temporaries, which need not be carried.
bool Scope::is_seen_outside(const std::string& name, size_t block,
                            std::optional<size_t> other) const {
  std::set<size_t> inside{block, other.value_or(block)};
  for (size_t index = 0; index < program_.blocks.size(); ++index) {
    for (const Operator& op : program_.blocks[index].operators) {
      for (const std::string_view attribute : kBodyAttributes) {
        if (inside.contains(index) && op.integer(attribute)) {
          inside.insert(block_of(op, attribute));
        }
      }
      const auto names_it = [&](const auto& slot) {
        return std::ranges::count(slot.second, name) > 0;
      };
      if (!inside.contains(index) && std::ranges::any_of(op.inputs, names_it)) {
        return true;
      }
    }
  }
  return find(name).has_value();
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
    Scope body(program_, block.value_or(block_), builder, this);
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
  const size_t block = block_of(op, "sub_block");
  const std::string& condition = op.argument(op.inputs, "Condition");
  NameSet written;
  find_writes(block, written, {});
  written.erase(condition);
  Names carried{condition};
  std::ranges::copy_if(written, std::back_inserter(carried),
                       [&](const std::string& one) { return is_seen_outside(one, block); });
  Values inputs = values_of(carried);
  inputs.insert(inputs.begin(), read(condition).tensor);
  add_control({.op = "loop",
               .inputs = inputs,
               .attributes = {{"body", Attribute(add_body(block, carried, carried))}},
               .name = name.c_str()},
              carried);
}

void Scope::add_conditional(const Operator& op, const std::string& name) {
  const size_t block = block_of(op, "sub_block");
  const auto otherwise =
      op.integer("else_block") ? std::optional(block_of(op, "else_block")) : std::nullopt;
  NameSet written;
  find_writes(block, written, {});
  if (otherwise) {
    find_writes(*otherwise, written, {});
  }
  Names results;
  std::ranges::copy_if(written, std::back_inserter(results), [&](const std::string& one) {
    return is_seen_outside(one, block, otherwise);
  });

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

/// Paddle-Lite's part for an accelerator, which is now for any device.
void Scope::add_inline(const Operator& op) {
  Scope part(program_, block_of(op, "sub_block"), builder_, this);
  part.add_operators();
  for (const auto& [name, binding] : part.bindings_) {
    bind(name, binding);
  }
}

}  // namespace hexrun::paddle
