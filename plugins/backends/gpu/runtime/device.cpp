#include "gpu/runtime/device.hpp"

#include "gpu/ops/operators.hpp"
#include "gpu/runtime/device_options.hpp"

namespace hexrun::gpu {
namespace {

PlanOptions plan_options(const Engine& engine, const sdk::DeviceConfig& config) {
  Limits limits = apply_device_options(engine.limits(), config);
  // The shaders compute addresses in 32 bits.
  const auto bindable =
      std::min<size_t>({limits.max_binding_bytes, limits.max_allocation_bytes, INT32_MAX});
  limits.max_binding_bytes = bindable / kAlignment * kAlignment;

  const bool is_fp16 = config.f16 && limits.has(kFp16Storage);
  if (config.f16 && !is_fp16 && engine.limits().has(kFp16Storage)) {
    sdk::notice(config.name, " works in fp32, because its options rule out fp16_storage");
  }
  if (is_fp16 && (engine.unbuilt_features() & kCooperativeMatrix) != 0) {
    sdk::notice(config.name, " has cooperative matrices, but they are not used, because this ",
                "plugin was built with a shader compiler that lacks them");
  }
  return {.limits = limits, .fuse = config.fuse, .fp16 = is_fp16};
}

/// The options change which candidates a choice has, and how fast each is.
std::string key_of_winners(const Engine& engine, const PlanOptions& options) {
  const Limits& limits = options.limits;
  return text("winners for ", kFamilyNames.at(static_cast<size_t>(limits.family)), ", features ",
              limits.features, ", ", limits.resident_workgroups, " workgroups, ",
              options.fp16 ? "fp16" : "fp32", ", on ", engine.identity(), ": ");
}

}  // namespace

Device::Device(std::shared_ptr<Engine> opened, const sdk::DeviceConfig& config)
    : engine(std::move(opened)),
      cache(config.cache),
      options(plan_options(*engine, config)),
      tensors(std::make_shared<DeviceTensorPool>(engine, config.name)),
      workspaces(*engine),
      winners(cache, key_of_winners(*engine, options)) {}

bool Device::knows(std::string_view domain, const hxr_op& op) {
  return is_known_operator(base::op_kind(domain, op.name));
}

void Device::supports(sdk::Node node) const { check_node(node, options.limits); }

}  // namespace hexrun::gpu
