// What an operator may ask for while it is compiled: the nodes to fuse after it, the constants to
// keep, and memory for its packed weights. Compilation happens once, before any shape is known.
#pragma once

#include "cpu/plan/archive.hpp"
#include "cpu/plan/planner.hpp"
#include "hexrun/sdk/epilogue.hpp"
#include "hexrun/sdk/fusion.hpp"

namespace hexrun::cpu {

/// Memory for packed weights.
class WeightMemory {
 public:
  /// Weights up to `expected_bytes` lie together in the order of their use, and so on huge pages.
  explicit WeightMemory(const Machine& machine, size_t expected_bytes = 0)
      : machine_(machine), block_{expected_bytes} {}

  const Machine& machine() const { return machine_; }
  const Kernels& kernels() const { return machine_.kernels; }

  /// The memory starts on a cache line.
  std::shared_ptr<void> allocate(hxr_dtype dtype, int64_t count);

 protected:
  /// Memory that is handed out from its start.
  struct Block {
    bool has_room(size_t bytes) const { return used + bytes <= size; }
    std::shared_ptr<std::byte> take(size_t bytes);

    size_t size = 0;
    size_t used = 0;
    std::shared_ptr<std::byte> memory;
  };

 private:
  const Machine& machine_;
  Block block_;  ///< It is allocated when it is first needed.
};

class Compiler : public WeightMemory {
 public:
  /// The archive may have weights from a blob, and is given those that are packed.
  Compiler(const Machine& machine, const sdk::Graph& graph, Archive& archive);

  /// Returns null unless the node's weights have come from a blob.
  const ArchivedWeights* find_archived(sdk::Node node) const {
    const auto found = archive_.find(node.get());
    return found != archive_.end() ? &found->second : nullptr;
  }

  void archive(sdk::Node node, ArchivedWeights weights) {
    archive_[node.get()] = std::move(weights);
  }

  /// As `allocate`, for weights that are read as several streams. Each stream's lie together.
  std::shared_ptr<std::byte> allocate_in_stream(size_t stream, int64_t bytes);

  /// Declares a value that the operation will ask the planner for, which keeps its elements if it
  /// is a constant. The value may be null, and is returned.
  Value keep(Value value);
  void keep_inputs(Node node);

  /// Fuses the nodes after the operation's head that the rules allow, and returns them. Under
  /// `--no-optimize` it fuses none. An operation calls this at most once. The rules' `is_taken`
  /// need only name the nodes that are better left to a later operation.
  sdk::Epilogue fuse(sdk::EpilogueRules rules);

  // An operation may also take nodes that lie beside its head, and have several results.

  /// Whether the node may still be taken. Under `--no-optimize` none may.
  bool is_free(Node node) const;
  void take(Node node);

  /// Takes a node, which may be the head, and what the rules allow after it.
  sdk::Epilogue fuse_sibling(Node node, sdk::EpilogueRules rules);

  /// Ends such an operation. It must read only constants and what its head reads.
  void run_at_head(std::vector<Value> results);

  /// The node's place in the partition's order.
  size_t position(Node node) const { return positions_.at(node.get()); }

  /// Whether the partition has a KV cache, and so will mostly run one token at a time.
  bool is_decoder() const { return is_decoder_; }

  /// Starts an operation. `taken` has the nodes of the earlier ones, and must outlive this one.
  void begin_operation(Node head, const sdk::NodeSet& taken);

  FusedNodes end_operation(Operation operation);

  /// Returns the constants that were kept, by value id.
  std::vector<sdk::Constant> finish() { return std::move(constants_); }

 private:
  Archive& archive_;
  std::unordered_map<const hxr_node*, size_t> positions_;
  bool is_decoder_;
  std::map<size_t, Block> streams_;
  std::vector<sdk::Constant> constants_;

  const sdk::NodeSet* taken_ = nullptr;
  std::vector<const hxr_node*> nodes_;
  std::vector<Value> results_;  ///< Empty if they are the last node's outputs.
};

/// Returns an empty constant, whose data is null, for a null value.
inline sdk::Constant load_if_present(Value value) { return value ? value.load() : sdk::Constant(); }

/// The elements of an f32 constant, or null for an empty one.
inline const float* floats_of(const sdk::Constant& constant) {
  return static_cast<const float*>(constant.data);
}

}  // namespace hexrun::cpu
