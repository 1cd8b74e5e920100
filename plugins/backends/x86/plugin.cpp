// The device `x86`: the CPU backend, with the best micro-kernels that this CPU can run.
#include "cpu/device.hpp"
#include "x86/instruction_sets.hpp"

namespace hexrun::x86 {
namespace {

/// The option `isa` names the newest instruction set to use, which the CPU must have.
const cpu::Kernels& kernels_for(const sdk::DeviceConfig& config) {
  config.refuse_options_but({"isa", "cache_kb"});
  const std::span<const InstructionSet> all = instruction_sets();
  const auto option = config.options.find("isa");
  if (option == config.options.end()) {
    return *choose(all).kernels;
  }
  const auto named = std::ranges::find(all, option->second, &InstructionSet::name);
  if (named == all.end()) {
    std::vector<std::string_view> names(all.size());
    std::ranges::transform(all, names.begin(), &InstructionSet::name);
    fail(HXR_ERROR_USAGE, "the isa '", option->second, "' is none of ", join(names));
  }
  if (!named->is_present()) {
    fail(HXR_ERROR_DEVICE, "this CPU does not have ", named->name);
  }
  return *choose({named, all.end()}).kernels;
}

class Device : public cpu::Device {
 public:
  explicit Device(const sdk::DeviceConfig& config) : cpu::Device(kernels_for(config), config) {}

  static std::vector<sdk::DeviceInfo> enumerate() {
    const auto best =
        std::ranges::find_if(instruction_sets(), [](auto& set) { return set.is_present(); });
    return {{"x86", text("This CPU, with tuned kernels (", best->name, ")")}};
  }
};

constexpr hxr_backend kBackend =
    sdk::BackendAdapter<Device>::table({.name = "x86", .alias = "cpu", .fallback_order = 100});

}  // namespace
}  // namespace hexrun::x86

const hxr_plugin* hexrun_plugin(const hxr_host* host) {
  return hexrun::sdk::describe_plugin(host, [] {
    return hexrun::sdk::PluginContents{.name = "backend-x86",
                                       .description = "Tuned kernels for x86-64 CPUs",
                                       .backend = &hexrun::x86::kBackend};
  });
}
