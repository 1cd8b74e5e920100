#include "cpu/plan/compiler.hpp"

namespace hexrun::cpu {
namespace {

/// The estimate is generous, since pages that stay untouched cost nothing. It allows 4 bytes for a
/// weight of any type, an eighth more for padded panels, and room for Winograd's form of a filter.
size_t estimate_packed_bytes(const sdk::Graph& graph, const Archive& archive) {
  size_t elements = 0;
  for (const Node node : graph.nodes) {
    if (!node.has_flag(HXR_OP_HAS_MACS) || is(node, base::OpKind::kBlockMatMul) ||
        archive.contains(node.get())) {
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

Compiler::Compiler(const Machine& machine, const sdk::Graph& graph, Archive& archive)
    : WeightMemory(machine, estimate_packed_bytes(graph, archive)),
      archive_(archive),
      is_decoder_(std::ranges::any_of(graph.nodes, has_cache)),
      constants_(graph.num_values) {
  for (const Node node : graph.nodes) {
    positions_.emplace(node.get(), positions_.size());
  }
}

std::shared_ptr<std::byte> WeightMemory::Block::take(size_t bytes) {
  if (!memory) {
    memory = sdk::allocate<std::byte>(size);
  }
  return {memory, memory.get() + std::exchange(used, used + round_up(bytes, sdk::kCacheLineBytes))};
}

std::shared_ptr<void> WeightMemory::allocate(hxr_dtype dtype, int64_t count) {
  const int64_t bytes = count * element_bytes(dtype);
  return block_.has_room(bytes) ? block_.take(bytes) : sdk::allocate<std::byte>(bytes);
}

// Each block is four times the last, up to a few huge pages, so a small model reserves little.
std::shared_ptr<std::byte> Compiler::allocate_in_stream(size_t stream, int64_t bytes) {
  constexpr size_t kLargestBlock = size_t{8} << 20;
  Block& block = streams_[stream];
  if (!block.has_room(bytes)) {
    block = {std::max<size_t>(bytes, std::min(4 * block.size, kLargestBlock))};
  }
  return block.take(bytes);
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
  if (!machine().optimizes) {
    rules = {};
  }
  rules.is_taken = [this, is_left = std::move(rules.is_taken)](Node node) {
    return taken_->contains(node.get()) || (is_left && is_left(node));
  };
  sdk::Epilogue found = sdk::match_epilogue(nodes_.front(), rules);
  nodes_ = found.nodes;
  return found;
}

bool Compiler::is_free(Node node) const {
  return machine().optimizes && !taken_->contains(node.get()) &&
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
