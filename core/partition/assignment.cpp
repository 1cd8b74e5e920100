#include "partition/assignment.hpp"

#include "base/boundary.hpp"

namespace hexrun::core {

bool knows_operator(const Device& device, const Node& node) {
  return device.backend->knows(node.operation().domain.c_str(), &node.definition()) != 0;
}

std::optional<Refusal> ask_device(const Device& device, const Node& node) {
  if (device.lacks_precision) {
    return Refusal{&device, text("the device computes in ", device.info.arithmetic(),
                                 ", and the precision is fp32")};
  }
  if (!knows_operator(device, node)) {
    return Refusal{&device, text("the backend has no ", node.operation().op)};
  }
  if (device.refused_nodes.contains(node.operation().name)) {
    return Refusal{&device, "the node's partition has shapes that the device refuses"};
  }
  const hxr_status status = device.backend->supports(device.handle.get(), node.abi());
  if (status == HXR_OK) {
    return std::nullopt;
  }
  const bool was_lost = status == HXR_ERROR_DEVICE && device.restarts();
  if (status != HXR_ERROR_UNSUPPORTED && !was_lost) {
    throw device.annotate(take_failure(status));
  }
  const auto is_open = [](const Value* value) { return value && !value->known.has_shape(); };
  return Refusal{&device, take_failure(status).what(), was_lost,
                 !was_lost && !device.is_fallback() && std::ranges::any_of(node.inputs(), is_open)};
}

}  // namespace hexrun::core
