#include "compile/lowering.hpp"

#include "compile/builder.hpp"
#include "compile/control_ops.hpp"
#include "compile/folding.hpp"
#include "compile/inlining.hpp"
#include "compile/merging.hpp"
#include "graph/verify.hpp"
#include "hexrun/limits.hpp"
#include "host/boundary.hpp"
#include "host/stop.hpp"

namespace hexrun::core {
namespace {

/// Stops a faulty op set, whose rewrites undo each other without end.
constexpr int kMaxRewritePasses = 16;

bool reads_only_constants(const Node& node) {
  return std::ranges::all_of(node.inputs(),
                             [](const Value* input) { return !input || input->is_constant(); });
}

/// A frontend's operator whose one input may be left out may also be given the absent value.
bool is_ready(const Node& node) {
  const hxr_op& op = node.definition();
  if (op.infer == nullptr && op.min_inputs == 0 && op.max_inputs == 1 &&
      reads_only_constants(node)) {
    return true;
  }
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Value* input = node.inputs()[i];
    if (input != nullptr && input->is_constant() && input->known.is_absent()) {
      fail(HXR_ERROR_INVALID,
           "it reads a tensor that nothing has set, as when the branch that sets it is skipped");
    }
    const bool needs_constant = node.needs_constant(i);
    if (input != nullptr && !(needs_constant ? input->is_constant() : input->known.has_rank())) {
      return false;
    }
  }
  return true;
}

}  // namespace

/// Returns the values that stand for the node's outputs, which may be its own.
Values Lowering::settle(Node& node, int depth) {
  const Operation& operation = node.operation();
  if (operation.definition == nullptr) {
    fail(HXR_ERROR_UNSUPPORTED, "it needs ", operation.domain, ".", operation.op, ", but ",
         registry_.why_undefined(operation.domain, operation.op, operation.version));
  }
  verify_arity(node);
  verify_attributes(node);
  if (is_control(operation.definition) || !is_ready(node)) {
    return node.outputs();
  }
  if (node.definition().infer == nullptr) {
    return call(node.definition().lower, node, depth);
  }
  Values results = infer_and_fold(graph_, node);
  const bool folds_in_parts = results == node.outputs() && node.definition().lower != nullptr &&
                              reads_only_constants(node) &&
                              !(before_rewrites_ && node.has_flag(HXR_OP_FOLDS_LATE));
  return folds_in_parts ? call(node.definition().lower, node, depth) : results;
}

Values Lowering::call(hxr_replace replace, Node& node, int depth) {
  if (depth > kMaxLoweringDepth) {
    fail(HXR_ERROR_INTERNAL, "the lowering of '", node.operation().op, "' is more than ",
         kMaxLoweringDepth, " deep, which is the limit");
  }
  Stop::current().check();
  const auto settle_new = [&](Node& added) {
    Values results = settle(added, depth + 1);
    if (results != added.outputs()) {
      graph_.remove(added);
    }
    return results;
  };
  Builder builder(graph_, {.registry = &registry_, .replaced = &node, .settle = settle_new});
  std::vector<const hxr_value*> plain(node.outputs().size());
  check(replace(node.abi(), &builder, plain.data()));

  Values results;
  for (const hxr_value* result : plain) {
    results.push_back(result != nullptr ? &Value::from(result) : nullptr);
  }
  return results;
}

void Lowering::commit(Node& node, const Values& results) {
  for (size_t i = 0; i < results.size(); ++i) {
    const Value& output = *node.outputs()[i];
    supported_if(results[i] != nullptr || !output.is_used(), "its output ", i,
                 " is not implemented");
    const bool typed = results[i] != nullptr && results[i]->known.dtype != HXR_NO_DTYPE &&
                       output.known.dtype != HXR_NO_DTYPE;
    if (results[i] == &output || (typed && !fits(results[i]->known, output.known))) {
      fail(HXR_ERROR_INTERNAL, "its output ", output.known, " cannot be replaced by ",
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

void Lowering::list_undefined(const Graph& graph, Unsupported& unsupported) const {
  for (const Node& node : graph.nodes()) {
    const Operation& operation = node.operation();
    if (operation.definition == nullptr) {
      unsupported.add(node,
                      registry_.why_undefined(operation.domain, operation.op, operation.version));
    }
    for (const auto& attribute : operation.attributes) {
      if (attribute->body() != nullptr) {
        list_undefined(*attribute->body(), unsupported);
      }
    }
  }
}

void Lowering::settle_in_place(Node& node) {
  const Values results = settle(node, 0);
  if (results != node.outputs()) {
    commit(node, results);
  }
}

Unsupported Lowering::lower_all(bool before_rewrites) {
  before_rewrites_ = before_rewrites;
  graph_.remove_unused();
  Unsupported unsupported;
  list_undefined(graph_, unsupported);
  std::vector<Node*> left = graph_.node_list();
  std::ranges::reverse(left);
  while (!left.empty()) {
    Node* node = left.back();
    left.pop_back();
    if (node->operation().definition == nullptr) {
      continue;
    }
    if (pins_ != nullptr) {
      pins_->apply(*node);
    }
    try {
      if (const auto inlined = inline_decided_branch(graph_, *node)) {
        left.insert(left.end(), inlined->rbegin(), inlined->rend());
      } else {
        settle_in_place(*node);
      }
    } catch (const Error& error) {
      if (error.status() != HXR_ERROR_UNSUPPORTED) {
        fail(error.status(), node->label(), ": ", error.what());
      }
      unsupported.add(*node, error.what());
    }
  }
  graph_.remove_unused();
  verify(graph_);
  return unsupported;
}

void Lowering::find_probabilities() {
  const auto ask = [&](Value* value) {
    const Node* producer = value != nullptr ? value->producer() : nullptr;
    if (producer != nullptr && producer->role != Role::kPending) {
      for (const auto holds : registry_.domains().at(producer->operation().domain).range_tests) {
        value->mark_probabilities(holds(value->abi()) != 0);
      }
    }
  };
  std::ranges::for_each(graph_.outputs(), ask, &Graph::Output::value);
  for (const Node& node : graph_.nodes()) {
    if (node.role == Role::kPending) {
      std::ranges::for_each(node.inputs(), ask);
    }
  }
}

/// Those whose outputs have that id or a later one, in order.
std::vector<Node*> Lowering::nodes_since(size_t first_id) const {
  std::vector<Node*> nodes;
  for (size_t id = first_id; id < graph_.values().size(); ++id) {
    Node* producer = graph_.values()[id].producer();
    if (producer != nullptr && producer->outputs()[0]->id() == id) {
      nodes.push_back(producer);
    }
  }
  return nodes;
}

bool Lowering::rewrite(Node& node, Hooks hooks) {
  for (const hxr_replace replace : registry_.domains().at(node.operation().domain).*hooks) {
    const size_t first_new_id = graph_.values().size();
    const Values results = call(replace, node, 0);
    if (std::ranges::none_of(results, std::identity())) {
      continue;
    }
    const bool has_pins = pins_ != nullptr && !pins_->empty();
    const std::optional<std::string> pin = has_pins ? pin_after_rewrite(node, results) : "";
    if (!pin) {
      discard({results, nodes_since(first_new_id)});
      continue;
    }
    std::ranges::for_each(nodes_since(first_new_id), [&](Node* added) { added->pin = *pin; });
    Values inputs = node.inputs();
    commit(node, results);
    graph_.remove_unused(std::move(inputs));  // Later rewrites count each value's users.
    return true;
  }
  return false;
}

bool Lowering::rewrite_each(Hooks hooks) {
  bool changed = false;
  // A rewrite removes only its node and earlier ones, so the rest of the list stays valid.
  for (Node* node : graph_.node_list()) {
    if (node->role != Role::kPending) {
      changed |= in_context([&] { return rewrite(*node, hooks); }, std::string(node->label()));
    }
  }
  graph_.remove_unused();
  return changed;
}

void Lowering::rewrite_until_stable() {
  merge_duplicates(graph_);
  int passes = 0;
  while (passes < kMaxRewritePasses && rewrite_each(&Registry::Domain::rewrites)) {
    ++passes;
  }
}

/// Returns whether there was anything to fold.
bool Lowering::fold_late() {
  before_rewrites_ = false;
  bool found = false;
  for (Node* node : graph_.node_list()) {
    if (node->role != Role::kPending && reads_only_constants(*node)) {
      in_context([&] { settle_in_place(*node); }, std::string(node->label()));
      found = true;
    }
  }
  graph_.remove_unused();
  return found;
}

bool Lowering::quantize_all(const Ranges& ranges) {
  for (const Node& node : graph_.nodes()) {
    for (Value* input : node.inputs()) {
      if (input != nullptr && ranges.contains(input->name())) {
        input->set_range(ranges.at(input->name()).data());
      }
    }
  }
  return rewrite_each(&Registry::Domain::quantizers);
}

void Lowering::rewrite_all() {
  rewrite_until_stable();
  if (fold_late()) {
    rewrite_until_stable();
  }
  verify(graph_);
}

Lowering::Expansion Lowering::expand(Node& node) {
  const size_t first_new_id = graph_.values().size();
  Values results = call(node.definition().lower, node, 0);
  return {std::move(results), nodes_since(first_new_id)};
}

void Lowering::discard(const Expansion& expansion) {
  std::for_each(expansion.nodes.rbegin(), expansion.nodes.rend(),
                [&](Node* node) { graph_.remove(*node); });
}

}  // namespace hexrun::core
