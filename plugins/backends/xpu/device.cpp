#include "xpu/device.hpp"

#include "xpu/card/card.hpp"
#include "xpu/card/runtime.hpp"
#include "xpu/card/self_test.hpp"
#include "xpu/emulator/emulator.hpp"

namespace hexrun::xpu {
namespace {

constexpr std::string_view kEmulator = "xpu:emu";
constexpr uint32_t kFlags = HXR_DEVICE_OWN_MEMORY | HXR_DEVICE_INT16;

/// The variable makes the vendor's runtime simulate a card.
bool is_simulated() { return std::getenv("XPU_SIMULATOR_MODE") != nullptr; }

std::vector<sdk::DeviceInfo> cards() {
  const Runtime& runtime = Runtime::get();
  std::vector<sdk::DeviceInfo> found;
  for (int card = 0, count = runtime.count_cards(); card < count; ++card) {
    found.push_back(
        {.name = text("xpu:", card),
         .description =
             text(runtime.describe(card), is_simulated() ? ", under XPU_SIMULATOR_MODE" : ""),
         .flags = kFlags | HXR_DEVICE_WAITS | (is_simulated() ? HXR_DEVICE_EMULATED : 0),
         .queue_depth = 2});
  }
  if (found.empty()) {
    fail(HXR_ERROR_DEVICE, "libxpurt reports none");
  }
  return found;
}

std::unique_ptr<Engine> open_engine(const sdk::DeviceConfig& config) {
  config.refuse_options_but({"xre5"});
  const auto option = config.options.find("xre5");
  const std::string allowed = option != config.options.end() ? option->second : "0";
  if (allowed != "0" && allowed != "1") {
    fail(HXR_ERROR_USAGE, "xre5 is '", allowed, "', but must be 0 or 1");
  }
  if (config.name == kEmulator) {
    return open_emulator();
  }
  if (Runtime::get().is_unconfirmed() && allowed == "0") {
    fail(HXR_ERROR_DEVICE,
         "the constants of XRE 5 are unconfirmed, and a copy in the wrong direction is unsafe to "
         "try; --device-option xpu.xre5=1 takes that risk");
  }
  if (is_simulated()) {
    sdk::notice("XPU_SIMULATOR_MODE is set, so the vendor's simulator stands in for ", config.name);
  }
  std::unique_ptr<Engine> card =
      open_card(std::stoi(config.name.substr(config.name.find(':') + 1)));
  self_test(*card);
  for (const auto& [feature, reason] : card->withheld) {
    sdk::notice(config.name, " does not offer ", feature, ", since ", reason);
  }
  return card;
}

}  // namespace

Device::Device(const sdk::DeviceConfig& config) : engine(open_engine(config)), fuses(config.fuse) {}

std::vector<sdk::DeviceInfo> Device::enumerate() {
  std::vector<sdk::DeviceInfo> devices;
  try {
    devices = cards();
  } catch (const Error& error) {
    devices.push_back({"xpu:0", "Kunlunxin XPU", kFlags,
                       text("found no card: ", error.what(), ". '", kEmulator, "' emulates one")});
  }
  devices.push_back({std::string(kEmulator), "The XPU's int16 arithmetic, on this CPU",
                     kFlags | HXR_DEVICE_EMULATED});
  return devices;
}

// After a failure the arena is freed, which also waits for whatever was queued.
void Device::with_arena(size_t bytes, const std::function<void(std::byte*)>& work) const {
  std::list<Arena> held;
  if (const std::lock_guard lock(mutex_); idle_.empty()) {
    held.emplace_back();
  } else {
    held.splice(held.end(), idle_, idle_.begin());
  }
  Arena& arena = held.front();
  if (!arena.memory || arena.bytes < bytes) {
    arena.memory.reset();
    arena = {engine->allocate(bytes), bytes};
  }
  work(arena.memory.get());
  const std::lock_guard lock(mutex_);
  idle_.splice(idle_.begin(), held);
}

}  // namespace hexrun::xpu
