// Kernels that are written as C++ classes, and a table of them for `kernel_backend.hpp`:
//
//   struct Relu {
//     static void supports(Node);  // Throws HXR_ERROR_UNSUPPORTED, with the reason, to decline.
//     explicit Relu(Node);         // Once for each node: read attributes and pack weights here.
//     void run(Call) const;        // At any shape, and on several threads at once.
//   };
//   constexpr std::array kTable{row_of<Relu>("relu")};
#pragma once

#include "hexrun/sdk/kernel_backend.hpp"

namespace hexrun::sdk {

struct KernelRow {
  std::string_view domain;
  std::string_view op;
  hxr_kernel kernel;
};

template <class Kernel>
constexpr KernelRow row_of(std::string_view op, std::string_view domain = "base") {
  const auto supports = [](const hxr_node* node) { return guard([&] { Kernel::supports(node); }); };
  const auto create = [](const hxr_node* node, void** state) {
    return guard([&] { *state = new Kernel(Node(node)); });
  };
  const auto run = [](const void* state, const hxr_node* /*node*/, const hxr_call* call) {
    return guard([&] { static_cast<const Kernel*>(state)->run(Call(call)); });
  };
  const auto destroy = [](void* state) { delete static_cast<Kernel*>(state); };
  return {domain, op, {sizeof(hxr_kernel), supports, create, run, destroy}};
}

/// Null if the table lacks the operator.
inline const hxr_kernel* find_kernel(std::span<const KernelRow> table, std::string_view domain,
                                     const hxr_op& op) {
  const auto found = std::ranges::find_if(
      table, [&](const KernelRow& row) { return row.domain == domain && row.op == op.name; });
  return found != table.end() ? &found->kernel : nullptr;
}

}  // namespace hexrun::sdk
