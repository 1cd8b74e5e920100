// A program's entry block: its weights, its inputs and its outputs.
#include "common/paddle_conventions.hpp"
#include "scope.hpp"

namespace hexrun::paddle {
namespace {

/// The `feed` or `fetch` operators, in the order of their columns.
std::vector<const Operator*> ports_of(const Block& block, std::string_view type) {
  std::vector<const Operator*> ports;
  for (const Operator& op : block.operators) {
    if (op.type == type) {
      ports.push_back(&op);
    }
  }
  std::ranges::stable_sort(ports, {}, [](const Operator* op) { return op->integer("col"); });
  return ports;
}

/// Paddle does not enforce declared extents, and published models rely on that. Some declare none.
Binding add_input(sdk::Builder builder, const std::string& name, const Variable& variable) {
  supported_if(variable.kind == VariableKind::kTensor,
               "only dense tensors are implemented as inputs");
  const hxr_dtype dtype = from_paddle_dtype(variable.type_code);
  const Shape open(variable.shape.size(), HXR_UNKNOWN);
  TensorView type(dtype, open);
  type.rank = open.empty() ? HXR_UNKNOWN_RANK : type.rank;
  const sdk::Value tensor = builder.input(name.c_str(), type);
  const sdk::Value lod = builder.input((name + "@lod").c_str(), {HXR_I64, Shape{HXR_UNKNOWN}});
  builder.suggest_shape(tensor, {dtype, variable.shape});
  builder.attach_lod(tensor, lod);
  return {tensor, lod};
}

}  // namespace

void import_program(const Program& program, sdk::Builder builder) {
  const Block& entry = program.blocks[0];
  const std::vector<const Operator*> fetches = ports_of(entry, "fetch");
  require(!fetches.empty(),
          "the program has no outputs, so it is a training program or is truncated; export the "
          "model for inference");
  const Nesting nesting(program);
  Scope scope(program, nesting, builder);
  for (const auto& [name, weight] : program.weights) {
    scope.bind(name, {builder.constant(weight.view(), name.c_str())});
  }
  for (const Operator* feed : ports_of(entry, "feed")) {
    const std::string& name = feed->argument(feed->outputs, "Out");
    scope.bind(name, in_context([&] { return add_input(builder, name, scope.variable(name)); },
                                "input '", name, "'"));
  }
  const std::map<const Operator*, sdk::Value> fetched = scope.add_operators();
  for (const Operator* fetch : fetches) {
    const auto own_name = fetch->attributes.find("name");
    const Names* given =
        own_name != fetch->attributes.end() ? std::get_if<Names>(&own_name->second) : nullptr;
    const std::string& name =
        given != nullptr && !given->empty() ? given->front() : fetch->argument(fetch->inputs, "X");
    builder.output(name.c_str(), fetched.at(fetch));
  }
}

}  // namespace hexrun::paddle
