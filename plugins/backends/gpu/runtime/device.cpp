#include "gpu/runtime/device.hpp"

#include <charconv>

#include "gpu/ops/operators.hpp"

namespace hexrun::gpu {
namespace {

/// The option `busy_groups` replaces the guess that tiles and splits are chosen by.
Limits limits_for(const Engine& engine, const sdk::DeviceConfig& config) {
  constexpr int64_t kMostGroups = 1 << 20;
  config.refuse_options_but({"busy_groups"});
  Limits limits = engine.limits();
  limits.binding_bytes =
      std::min<size_t>({limits.binding_bytes, limits.allocation_bytes, INT32_MAX}) / kAlignment *
      kAlignment;
  if (const auto option = config.options.find("busy_groups"); option != config.options.end()) {
    const std::string_view given = option->second;
    int64_t groups = 0;
    const char* end = std::from_chars(given.begin(), given.end(), groups).ptr;
    if (end != given.end() || groups < 1 || groups > kMostGroups) {
      fail(HXR_ERROR_USAGE, "busy_groups is '", given, "', but must be from 1 to ", kMostGroups);
    }
    limits.busy_groups = groups;
  }
  return limits;
}

}  // namespace

Device::Device(std::shared_ptr<Engine> opened, const sdk::DeviceConfig& given)
    : engine(std::move(opened)),
      config(given),
      limits(limits_for(*engine, given)),
      residents(std::make_shared<Residents>(engine, given.name)),
      workspaces(*engine) {}

bool Device::knows(std::string_view domain, const hxr_op& op) {
  return domain == "base" && (is_elementwise(op.name) || find_operator(op.name) != nullptr);
}

void Device::supports(Node node) const {
  const Operator* kind = find_operator(node.op());
  (kind != nullptr ? kind->check : check_elementwise)(node);
  std::vector<Value> tensors = data_inputs(node);
  std::ranges::copy(node.outputs(), std::back_inserter(tensors));
  for (const Value tensor : tensors) {
    const int64_t most = limits.binding_bytes / bytes_of_element(storage_of(tensor.dtype()));
    supported_if(tensor.type().size() <= most, "it cannot bind ", tensor.type(), ", which is over ",
                 limits.binding_bytes, " bytes");
  }
}

}  // namespace hexrun::gpu
