#include "passes/constant_folding.hpp"

#include "ir/graph_copier.hpp"
#include "ir/inference.hpp"

namespace hexrun::core {
namespace {

/// The most elements that a tensor of shape arithmetic has.
constexpr int64_t kShapeElements = 64;

/// Larger results stay a recipe until they are loaded.
constexpr size_t kEagerBytes = 16384;

/// Loading a recipe recurses, and computes shared parts again, so long chains are cut.
constexpr int kMaxRecipeDepth = 4;

bool is_small(const Value* value) {
  return value->known.has_shape() && value->known.size() <= kShapeElements;
}

template <class Predicate>
bool all_inputs(const Node& node, const Predicate& holds) {
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    if (node.inputs()[i] != nullptr && !holds(*node.inputs()[i], i)) {
      return false;
    }
  }
  return true;
}

bool is_shape_arithmetic(const Node& node) {
  const auto fixed_by_shapes = [](const Value& input, size_t) {
    return input.is_constant() ||
           (input.producer() != nullptr && input.producer()->role == Role::kShape);
  };
  return !node.has_flag(HXR_OP_DATA_SIZED) && std::ranges::all_of(node.outputs(), is_small) &&
         (node.has_flag(HXR_OP_READS_ONLY_SHAPES) || all_inputs(node, fixed_by_shapes)) &&
         can_evaluate(node);
}

Tensors output_types(const Node& node) {
  Tensors types;
  for (const Value* output : node.outputs()) {
    types.push_back(output->known.type());
  }
  return types;
}

Tensors compute(const Node& node) {
  Tensors loaded(node.inputs().size());
  Operands operands(loaded.size());
  for (size_t i = 0; i < loaded.size(); ++i) {
    if (node.inputs()[i] != nullptr) {
      loaded[i] = node.inputs()[i]->load();
      operands[i] = &loaded[i];
    }
  }
  if (node.has_flag(HXR_OP_ALIASES_INPUT)) {
    return {node.outputs()[0]->known.with(loaded[0].owner())};
  }
  return evaluate(node, operands, output_types(node));
}

Values constants_of(Graph& graph, const Tensors& tensors) {
  Values values;
  for (const Tensor& tensor : tensors) {
    values.push_back(graph.add_constant("", std::make_shared<Constant>(tensor)));
  }
  return values;
}

Values fold(Graph& graph, const Node& node) {
  require(node.has_flag(HXR_OP_DATA_SIZED) ||
              std::ranges::all_of(output_types(node), &Tensor::has_shape),
          "the shape of an output does not follow from the inputs");
  Constant::Sources sources;
  for (const Value* input : node.inputs()) {
    if (input != nullptr) {
      sources.push_back(input->constant());
    }
  }
  const auto is_large = [](const Value* output) {
    return output->known.has_shape() && output->known.bytes() > kEagerBytes;
  };
  if (Constant::depth_after(sources) > kMaxRecipeDepth ||
      !std::ranges::all_of(node.outputs(), is_large)) {
    return constants_of(graph, compute(node));
  }
  GraphCopier copier;
  copier.copy(node);
  const std::shared_ptr<const Graph> recipe = std::move(copier.graph);
  Values values;
  for (const Value* output : node.outputs()) {
    const auto make = [recipe, index = values.size()] {
      const Node& copy = recipe->nodes().front();
      return in_node([&] { return compute(copy)[index]; }, copy.label());
    };
    values.push_back(
        graph.add_constant("", std::make_shared<Constant>(output->known, make, sources)));
  }
  return values;
}

/// An unknown extent travels through a shape like any other number, as long as it is only copied.
/// That is how a reshape to [batch, 12, 64] keeps its last two extents.
bool can_evaluate_partly(const Node& node) {
  if (node.outputs().size() != 1) {
    return false;
  }
  const bool gives_extents = node.outputs()[0]->known.dtype == HXR_I64;
  if (node.has_flag(HXR_OP_READS_ONLY_SHAPES)) {
    const auto whole = [](const Value& input, size_t) { return input.known.has_shape(); };
    return all_inputs(node, whole) || gives_extents;
  }
  return gives_extents && all_inputs(node, [&](const Value& input, size_t index) {
           const bool moved = in_mask(node.definition().moved_inputs, index);
           return input.is_constant() ||
                  (moved && input.known.dtype == HXR_I64 && input.known.data != nullptr);
         });
}

Values fold_shape(Graph& graph, const Node& node) {
  if (!node.has_flag(HXR_OP_READS_ONLY_SHAPES)) {
    for (Value* input : node.inputs()) {
      if (input != nullptr) {
        input->materialize();
      }
    }
  }
  if (!can_evaluate_partly(node)) {
    return node.outputs();
  }
  const Tensor result = evaluate(node, known_operands(node.inputs()), output_types(node))[0];
  if (result.dtype != HXR_I64 || all_known(result.elements<const int64_t>())) {
    return constants_of(graph, {result});
  }
  node.outputs()[0]->known = result;
  return node.outputs();
}

}  // namespace

Values infer_and_fold(Graph& graph, Node& node) {
  uint64_t partial_inputs = 0;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    Value* input = node.inputs()[i];
    if (input != nullptr && in_mask(node.definition().shape_inputs, i)) {
      input->materialize();
      partial_inputs |= input->is_constant() ? 0 : uint64_t{1} << std::min<size_t>(i, 63);
    }
  }
  const Tensors types = infer(node, known_operands(node.inputs()), partial_inputs);
  for (size_t i = 0; i < types.size(); ++i) {
    node.outputs()[i]->known = types[i];
  }
  const auto is_constant = [](const Value& input, size_t) { return input.is_constant(); };
  if (all_inputs(node, is_constant) && can_evaluate(node)) {
    return fold(graph, node);
  }
  node.role = is_shape_arithmetic(node) ? Role::kShape : Role::kCompute;
  return node.role == Role::kShape ? fold_shape(graph, node) : node.outputs();
}

}  // namespace hexrun::core
