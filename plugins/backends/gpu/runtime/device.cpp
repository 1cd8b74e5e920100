#include "gpu/runtime/device.hpp"

#include <charconv>

#include "gpu/ops/operators.hpp"

namespace hexrun::gpu {
namespace {

int64_t parse_busy_groups(std::string_view given) {
  constexpr int64_t kMaxWorkgroups = 1 << 20;
  int64_t count = 0;
  const char* end = std::from_chars(given.begin(), given.end(), count).ptr;
  if (end != given.end() || count < 1 || count > kMaxWorkgroups) {
    fail(HXR_ERROR_USAGE, "busy_groups is '", given, "', but must be from 1 to ", kMaxWorkgroups);
  }
  return count;
}

PlanOptions plan_options(Limits limits, const sdk::DeviceConfig& config) {
  config.refuse_options_but({"busy_groups"});
  if (const auto option = config.options.find("busy_groups"); option != config.options.end()) {
    limits.resident_workgroups = parse_busy_groups(option->second);
  }
  // The shaders compute addresses in 32 bits.
  const auto bindable =
      std::min<size_t>({limits.max_binding_bytes, limits.max_allocation_bytes, INT32_MAX});
  limits.max_binding_bytes = bindable / kAlignment * kAlignment;
  return {.limits = limits, .fuse = config.fuse, .fp16 = config.f16};
}

}  // namespace

Device::Device(std::shared_ptr<Engine> opened, const sdk::DeviceConfig& config)
    : engine(std::move(opened)),
      cache(config.cache),
      options(plan_options(engine->limits(), config)),
      tensors(std::make_shared<DeviceTensorPool>(engine, config.name)),
      workspaces(*engine) {}

bool Device::knows(std::string_view domain, const hxr_op& op) {
  return is_known_operator(base::op_kind(domain, op.name));
}

void Device::supports(sdk::Node node) const { check_node(node, options.limits); }

}  // namespace hexrun::gpu
