#include "ir/control_ops.hpp"

namespace hexrun::core {
namespace {

hxr_op control_op(const char* name, uint32_t max_inputs) {
  return {.struct_size = sizeof(hxr_op),
          .name = name,
          .first_version = 1,
          .min_inputs = 1,
          .max_inputs = max_inputs,
          .min_outputs = 1,
          .max_outputs = HXR_UNLIMITED};
}

}  // namespace

const OpSet& control_ops() {
  static const OpSet set{{.struct_size = sizeof(hxr_op_set), .last_version = 1, .domain = "core"},
                         {control_op("branch", 1), control_op("loop", HXR_UNLIMITED)}};
  return set;
}

bool is_control(const hxr_op* definition) {
  return std::ranges::any_of(control_ops().ops,
                             [&](const hxr_op& op) { return &op == definition; });
}

bool is_loop(const Node& node) { return node.operation().definition == &control_ops().ops.back(); }

}  // namespace hexrun::core
