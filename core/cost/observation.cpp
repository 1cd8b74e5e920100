#include "cost/observation.hpp"

#include "base/boundary.hpp"
#include "ir/inference.hpp"

namespace hexrun::core {
namespace {

/// Returns nothing unless the backend can tell.
std::optional<hxr_estimate> estimate_of(const Device& device, const Node& node,
                                        const Tensors& types) {
  const auto has_shape = [&](const Value* value) {
    return value == nullptr || types[value->id()].has_shape();
  };
  if (device.backend->estimate == nullptr || !std::ranges::all_of(node.inputs(), has_shape) ||
      !std::ranges::all_of(node.outputs(), has_shape)) {
    return std::nullopt;
  }
  hxr_estimate estimate{.struct_size = sizeof estimate};
  const hxr_status status = device.backend->estimate(
      device.handle.get(), node.abi(), operands_in(types, node.inputs()).data(),
      operands_in(types, node.outputs()).data(), &estimate);
  if (status == HXR_OK) {
    return estimate;
  }
  if (const Error failure = take_failure(status); status != HXR_ERROR_UNSUPPORTED) {
    throw device.annotate(failure);
  }
  return std::nullopt;
}

}  // namespace

Observation::Observation(const Schedule& schedule, const Tensors& types)
    : graph(work_graph_of(schedule, types)) {
  const auto facts_of = [&](const Device& device) -> DeviceFacts& {
    return devices.try_emplace(device.info.name, DeviceFacts{device.info, device.is_fallback()})
        .first->second;
  };
  std::set<std::string> unsure;
  for (const Partition& partition : schedule.partitions) {
    const Device& device = *partition.device;
    Piece& piece = partitions.emplace_back(Piece{.device = device.info.name});
    piece.border_bytes = bytes_of(partition.inputs, types) + bytes_of(partition.outputs, types);
    for (const Node* node : partition.nodes) {
      const Assignment& assignment = schedule.placement.at(node);
      piece.origins.push_back(assignment.origin);
      facts_of(device).accepted.insert(assignment.origin);
      if (assignment.handed_back_by != nullptr) {
        facts_of(*assignment.handed_back_by).accepted.insert(assignment.origin);
      }
      for (const Refusal& refusal : assignment.refusals) {
        facts_of(*refusal.device).declined.insert(assignment.origin);
      }
      if (const auto estimate = facts_of(device).estimate = estimate_of(device, *node, types)) {
        kernels.push_back(
            {piece.device, {assignment.origin}, 1e-9 * static_cast<double>(estimate->compute_ns)});
      } else {
        unsure.insert(piece.device);
      }
    }
  }
  std::erase_if(kernels, [&](const Piece& kernel) { return unsure.contains(kernel.device); });
  for (const std::string& name : unsure) {
    devices.at(name).estimate.reset();
  }
}

bool Observation::is_split() const {
  const auto any_on = [&](const auto& is_meant) {
    return std::ranges::any_of(
        partitions, [&](const Piece& piece) { return is_meant(devices.at(piece.device)); });
  };
  return any_on([](const DeviceFacts& device) { return device.is_fallback; }) &&
         any_on([](const DeviceFacts& device) { return device.info.has_own_memory(); });
}

bool Observation::is_emulated() const {
  return std::ranges::any_of(
      partitions, [&](const Piece& piece) { return devices.at(piece.device).info.emulated(); });
}

}  // namespace hexrun::core
