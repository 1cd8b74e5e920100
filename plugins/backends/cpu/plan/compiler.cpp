#include "cpu/plan/compiler.hpp"

namespace hexrun::cpu {

// The block is sized generously, since the pages that stay untouched cost nothing.
Compiler::Compiler(const Machine& machine, const sdk::Graph& graph)
    : machine_(machine), taken_(graph.num_values), constants_(graph.num_values) {
  for (const Node node : graph.nodes) {
    for (const Value input :
         node.has_flag(HXR_OP_HAS_MACS) ? node.inputs() : std::vector<Value>()) {
      block_floats_ +=
          input && input.is_constant()
              ? input.type().size() * (node.is("conv") || node.is("conv_transpose") ? 3 : 1) * 9 / 8
              : 0;
    }
  }
  block_ = sdk::allocate<float>(block_floats_);
}

std::shared_ptr<float> Compiler::allocate(size_t floats) {
  constexpr size_t kCacheLine = 16;
  if (used_floats_ + floats > block_floats_) {
    return sdk::allocate<float>(floats);
  }
  std::shared_ptr<float> part(block_, block_.get() + used_floats_);
  used_floats_ += (floats + kCacheLine - 1) / kCacheLine * kCacheLine;
  return part;
}

}  // namespace hexrun::cpu
