#include "cpu/plan/compiler.hpp"

namespace hexrun::cpu {
namespace {

/// The estimate is generous, since pages that stay untouched cost nothing. It allows 4 bytes for a
/// weight of any type, an eighth more for padded panels, and room for Winograd's form of a filter.
size_t estimate_packed_bytes(const sdk::Graph& graph) {
  size_t elements = 0;
  for (const Node node : graph.nodes) {
    if (!node.has_flag(HXR_OP_HAS_MACS)) {
      continue;
    }
    const int64_t copies = is(node, base::OpKind::kConv, base::OpKind::kConvTranspose) ? 3 : 1;
    for (const Value input : node.inputs()) {
      elements += input && input.is_constant() ? input.type().size() * copies * 9 / 8 : 0;
    }
  }
  return elements * sizeof(float);
}

bool has_cache(Node node) {
  return base::CachedAttention::matches(node) && base::CachedAttention(node).has_cache();
}

}  // namespace

Compiler::Compiler(const Machine& machine, const sdk::Graph& graph)
    : machine_(machine),
      is_decoder_(std::ranges::any_of(graph.nodes, has_cache)),
      block_bytes_(estimate_packed_bytes(graph)),
      block_(sdk::allocate<std::byte>(block_bytes_)),
      constants_(graph.num_values) {}

std::shared_ptr<void> Compiler::allocate(hxr_dtype dtype, int64_t count) {
  const int64_t bytes = count * element_bytes(dtype);
  if (used_bytes_ + bytes > block_bytes_) {
    return sdk::allocate<std::byte>(bytes);
  }
  std::shared_ptr<void> part(block_, block_.get() + used_bytes_);
  used_bytes_ += round_up(bytes, sdk::kCacheLineBytes);
  return part;
}

Value Compiler::keep(Value value) {
  if (value && value.is_constant()) {
    constants_[value.id()] = value.load();
  }
  return value;
}

void Compiler::keep_inputs(Node node) {
  for (const Value input : node.inputs()) {
    keep(input);
  }
}

sdk::Epilogue Compiler::fuse(sdk::EpilogueRules rules) {
  assert(nodes_.size() == 1);
  if (!machine_.optimizes) {
    rules = {};
  }
  rules.is_taken = [this](Node node) { return taken_->contains(node.get()); };
  sdk::Epilogue found = sdk::match_epilogue(nodes_.front(), rules);
  nodes_ = found.nodes;
  return found;
}

bool Compiler::is_free(Node node) const {
  return machine_.optimizes && !taken_->contains(node.get()) &&
         std::ranges::count(nodes_, node.get()) == 0;
}

void Compiler::take(Node node) {
  if (std::ranges::count(nodes_, node.get()) == 0) {
    nodes_.push_back(node.get());
  }
}

sdk::Epilogue Compiler::fuse_sibling(Node node, sdk::EpilogueRules rules) {
  rules.is_taken = [this](Node next) { return !is_free(next); };
  sdk::Epilogue found = sdk::match_epilogue(node, rules);
  std::ranges::for_each(found.nodes, [this](Node one) { take(one); });
  return found;
}

void Compiler::run_at_head(std::vector<Value> results) {
  std::ranges::rotate(nodes_, nodes_.begin() + 1);
  results_ = std::move(results);
}

FusedNodes Compiler::end_operation(Operation operation) {
  std::vector<Value> results = results_.empty() ? Node(nodes_.back()).outputs() : results_;
  results_.clear();
  return {std::move(nodes_), std::move(operation), std::move(results)};
}

void Compiler::begin_operation(Node head, const sdk::NodeSet& taken) {
  taken_ = &taken;
  nodes_ = {head.get()};
}

}  // namespace hexrun::cpu
