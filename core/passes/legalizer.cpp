#include "passes/legalizer.hpp"

#include "base/boundary.hpp"
#include "base/thread_context.hpp"
#include "hexrun/limits.hpp"
#include "ir/control_ops.hpp"
#include "ir/verify.hpp"
#include "loader/builder.hpp"
#include "passes/constant_folding.hpp"

namespace hexrun::core {
namespace {

/// Whether each input has its rank, and is a constant where the lowering needs one.
bool has_static_inputs(const Node& node) {
  // A frontend's operator whose one input may be left out may also be given the absent value.
  const hxr_op& op = node.definition();
  if (op.infer == nullptr && op.min_inputs == 0 && op.max_inputs == 1 &&
      reads_only_constants(node)) {
    return true;
  }
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Value* input = node.inputs()[i];
    if (input != nullptr && input->is_constant() && input->known.is_absent()) {
      fail(HXR_ERROR_INVALID, "input ", i,
           " is a tensor that nothing has set, as when the branch that sets it is skipped");
    }
    const bool needs_constant = node.needs_constant(i);
    if (input != nullptr && !(needs_constant ? input->is_constant() : input->known.has_rank())) {
      return false;
    }
  }
  return true;
}

/// The nodes whose outputs have that id or a later one, in order.
std::vector<Node*> nodes_since(const Graph& graph, size_t first_id) {
  std::vector<Node*> nodes;
  for (size_t id = first_id; id < graph.values().size(); ++id) {
    Node* producer = graph.values()[id].producer();
    if (producer != nullptr && producer->outputs()[0]->id() == id) {
      nodes.push_back(producer);
    }
  }
  return nodes;
}

}  // namespace

bool reads_only_constants(const Node& node) {
  return std::ranges::all_of(node.inputs(),
                             [](const Value* input) { return !input || input->is_constant(); });
}

/// Returns the values that stand for the node's outputs, which may be its own.
Values Legalizer::results_of(Node& node, int depth) {
  const Operation& operation = node.operation();
  if (operation.definition == nullptr) {
    fail(HXR_ERROR_UNSUPPORTED, "the lowering needs ", operation.domain, ".", operation.op,
         ", but ", registry_.why_undefined(operation.domain, operation.op, operation.version));
  }
  verify_arity(node);
  verify_attributes(node);
  if (is_control(operation.definition) || !has_static_inputs(node)) {
    return node.outputs();
  }
  if (node.definition().infer == nullptr) {
    return call_replace(node.definition().lower, node, depth);
  }
  Values results = infer_and_fold(graph_, node);
  const bool folds_through_lowering =
      results == node.outputs() && node.definition().lower != nullptr &&
      reads_only_constants(node) && !(postpones_late_folds && node.has_flag(HXR_OP_FOLDS_LATE));
  return folds_through_lowering ? call_replace(node.definition().lower, node, depth) : results;
}

Values Legalizer::call_replace(const Replacer& replace, Node& node, int depth) {
  if (depth > kMaxLoweringDepth) {
    fail(HXR_ERROR_INTERNAL, "the lowering of '", node.operation().op, "' is more than ",
         kMaxLoweringDepth, " deep, which is the limit");
  }
  this_thread_context().cancellation.check();
  const auto legalize_new = [&](Node& added) {
    Values results = results_of(added, depth + 1);
    if (results != added.outputs()) {
      graph_.remove(added);
    }
    return results;
  };
  Builder builder(graph_, {.registry = &registry_, .replaced = &node, .legalize = legalize_new});
  std::vector<const hxr_value*> plain(node.outputs().size());
  check(replace(node.abi(), &builder, plain.data()));

  Values results;
  for (const hxr_value* result : plain) {
    results.push_back(result != nullptr ? &Value::from(result) : nullptr);
  }
  return results;
}

void Legalizer::legalize(Node& node) {
  const Values results = results_of(node, 0);
  if (results != node.outputs()) {
    commit(node, results);
  }
}

Replacement Legalizer::propose(const Replacer& replace, Node& node) {
  const size_t first_new_id = graph_.values().size();
  Values results = call_replace(replace, node, 0);
  return {std::move(results), nodes_since(graph_, first_new_id)};
}

void Legalizer::commit(Node& node, const Values& results) {
  for (size_t i = 0; i < results.size(); ++i) {
    const Value& output = *node.outputs()[i];
    supported_if(results[i] != nullptr || !output.is_used(), "output ", i, " is not implemented");
    const bool typed = results[i] != nullptr && results[i]->known.dtype != HXR_NO_DTYPE &&
                       output.known.dtype != HXR_NO_DTYPE;
    if (results[i] == &output || (typed && !fits(results[i]->known, output.known))) {
      fail(HXR_ERROR_INTERNAL, "output ", i, " is ", output.known, ", and cannot be replaced by ",
           results[i]->known);
    }
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i] != nullptr) {
      graph_.replace(*node.outputs()[i], *results[i]);
    }
  }
  graph_.remove(node);
}

void Legalizer::discard(std::span<Node* const> nodes) {
  std::for_each(nodes.rbegin(), nodes.rend(), [&](Node* node) { graph_.remove(*node); });
}

}  // namespace hexrun::core
