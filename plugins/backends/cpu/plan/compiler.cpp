#include "cpu/plan/compiler.hpp"

namespace hexrun::cpu {
namespace {

/// A generous guess, since the pages that stay untouched cost nothing. A filter may also be kept in
/// Winograd's form, and panels are padded.
size_t packed_floats(const sdk::Graph& graph) {
  size_t total = 0;
  for (const Node node : graph.nodes) {
    if (!node.has_flag(HXR_OP_HAS_MACS)) {
      continue;
    }
    const int64_t forms = node.is("conv") || node.is("conv_transpose") ? 3 : 1;
    for (const Value input : node.inputs()) {
      total += input && input.is_constant() ? input.type().size() * forms * 9 / 8 : 0;
    }
  }
  return total;
}

}  // namespace

Compiler::Compiler(const Machine& machine, const sdk::Graph& graph)
    : machine_(machine),
      block_floats_(packed_floats(graph)),
      block_(sdk::allocate<float>(block_floats_)),
      taken_(graph.num_values),
      constants_(graph.num_values) {}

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
