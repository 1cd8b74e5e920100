// What an operation may ask for while it is compiled, and the table of operations.
#pragma once

#include <utility>

#include "cpu/plan/planner.hpp"

namespace hexrun::cpu {

/// A compiled operation. It holds its packed weights, and adds its steps for given shapes.
using Operation = std::function<void(Planner&)>;

class Compiler {
 public:
  Compiler(const Machine& machine, const sdk::Graph& graph);

  const Kernels& kernels() const { return machine_.kernels; }

  bool fuses() const { return machine_.fuses; }
  bool uses_halves() const { return machine_.uses_halves; }

  /// For packed weights. They lie together in the order of their use, and so on huge pages.
  std::shared_ptr<float> allocate(size_t floats);

  /// Declares a value that the operation will ask the planner for, which keeps it if it is
  /// constant.
  Value operand(Value value) {
    if (value && value.is_constant()) {
      constants_[value.id()] = value.load();
    }
    return value;
  }

  void operands(Node node) {
    std::ranges::for_each(node.inputs(), [&](Value input) { operand(input); });
  }

  /// The output of the last node that the operation has taken.
  Value result() const { return Node(nodes_.back()).output(); }

  /// The node that the operation could take next: the only one that reads its result, or null.
  Node next() const {
    const Node user = machine_.fuses ? result().only_user() : Node();
    return user && !is_taken(user) ? user : Node();
  }

  /// If that node is the commutative `op`: what it combines the result with. Otherwise null.
  Value next_operand(std::string_view op) const {
    const Node node = next();
    return node.is(op) ? node.input(node.input(0) == result() ? 1 : 0) : Value();
  }

  void take(Node node) {
    taken_[node.output().id()] = true;
    nodes_.push_back(node.get());
  }

  bool is_taken(Node node) const { return taken_[node.output().id()]; }

  /// Ends the operation, and returns its nodes.
  std::vector<const hxr_node*> finish_operation() { return std::exchange(nodes_, {}); }

  /// By value id.
  std::vector<sdk::Constant> finish() { return std::move(constants_); }

 private:
  const Machine& machine_;
  size_t block_floats_;
  std::shared_ptr<float> block_;
  size_t used_floats_ = 0;
  std::vector<bool> taken_;
  std::vector<sdk::Constant> constants_;
  std::vector<const hxr_node*> nodes_;
};

inline constexpr hxr_dtype kAnyType = HXR_NO_DTYPE;

struct OperationKind {
  std::string_view op;
  Operation (*compile)(Compiler&, Node);
  void (*check)(Node) = nullptr;  ///< Throws, with the reason, to decline a node.
  hxr_dtype dtype = HXR_F32;      ///< Of the results that it can make.
};

using OperationKinds = std::vector<OperationKind>;

OperationKinds attention_operations();
OperationKinds convolution_operations();
OperationKinds elementwise_operations();
OperationKinds matmul_operations();
OperationKinds movement_operations();
OperationKinds normalization_operations();
OperationKinds padding_operations();
OperationKinds pooling_operations();
OperationKinds quantization_operations();
OperationKinds quantized_product_operations();
OperationKinds recurrent_operations();
OperationKinds reduction_operations();
OperationKinds resize_operations();
OperationKinds selection_operations();
OperationKinds transposed_convolution_operations();

}  // namespace hexrun::cpu
