#include "fpga/device.hpp"

#include <charconv>

#include "fpga/board/board.hpp"
#include "fpga/sim/simulator.hpp"
#include "hexrun/sdk/fixed_shapes.hpp"

namespace hexrun::fpga {
namespace {

constexpr std::string_view kSimulator = "fpga:sim";
constexpr uint32_t kFlags =
    HXR_DEVICE_OWN_MEMORY | HXR_DEVICE_WAITS | HXR_DEVICE_INT8 | HXR_DEVICE_CROSS_COMPILES;
constexpr uint64_t kMegacyclesPerNotice = 4;

struct Option {
  std::string_view key;
  int least;
  int greatest;
  int fallback;

  int in(const sdk::DeviceConfig& config) const {
    const auto found = config.options.find(key);
    if (found == config.options.end()) {
      return fallback;
    }
    const std::string& given = found->second;
    int number = 0;
    const auto [end, failure] = std::from_chars(given.data(), given.data() + given.size(), number);
    if (failure != std::errc() || *end != '\0' || number < least || number > greatest) {
      fail(HXR_ERROR_USAGE, key, " is '", given, "', but must be a whole number from ", least,
           " to ", greatest);
    }
    return number;
  }
};

constexpr Option kBandwidth{"bytes_per_cycle", 1, 16, 6};
constexpr Option kMemory{"memory_mb", 1, 4000, 512};
constexpr Option kStalls{"stalls", 0, 1'000'000'000, 0};

std::shared_ptr<Driver> open_simulator(const sdk::DeviceConfig& config) {
  config.refuse_options_but({kBandwidth.key, kMemory.key, kStalls.key});
  const SimulatedMemory::Settings settings{kBandwidth.in(config),
                                           static_cast<uint32_t>(kStalls.in(config))};
  return std::make_shared<Driver>(
      std::make_unique<Simulator>(size_t{1'000'000} * kMemory.in(config), settings));
}

/// A process's sessions share each board.
std::shared_ptr<Driver> open_hardware(const sdk::DeviceConfig& config) {
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<Driver>> opened;
  config.refuse_options_but({});
  const std::lock_guard lock(mutex);
  std::shared_ptr<Driver> driver = opened[config.name].lock();
  if (!driver) {
    const size_t index = std::stoul(config.name.substr(config.name.find(':') + 1));
    opened[config.name] = driver = std::make_shared<Driver>(open_board(find_boards().at(index)));
  }
  return driver;
}

}  // namespace

Device::Device(const sdk::DeviceConfig& config)
    : name(config.name),
      driver(name == kSimulator || config.compile_only ? open_simulator(config)
                                                       : open_hardware(config)),
      fuses(config.fuse) {}

std::vector<sdk::DeviceInfo> Device::enumerate() {
  std::vector<sdk::DeviceInfo> devices;
  for (const Board& board : find_boards()) {
    devices.push_back({.name = text("fpga:", devices.size()),
                       .description = text("Hexrun's int8 engine, at ", board.uio),
                       .flags = kFlags,
                       .queue_depth = 2});
  }
  if (devices.empty()) {
    devices.push_back({"fpga:0", "Hexrun's int8 engine", kFlags,
                       text("found no board: no device in /sys/class/uio is named hexrun-engine. '",
                            kSimulator, "' simulates one")});
  }
  devices.push_back({std::string(kSimulator), "The int8 engine's RTL, simulated by Verilator",
                     kFlags | HXR_DEVICE_EMULATED});
  return devices;
}

// Raise the layout's number with any change to the packed weights, to a plan or to a blob.
const char* Device::target() {
  static const std::string own =
      text(hxr::kLanes, "x", hxr::kLanes, " array, buffers ", hxr::kWeightWords, "/",
           hxr::kActivationLines, "/", hxr::kResidualLines, ", layout 1");
  return own.c_str();
}

void Device::show_progress(Node node) const {
  const uint64_t megacycles = driver->cycles() / 1'000'000;
  if (name == kSimulator && megacycles / kMegacyclesPerNotice > notices_) {
    notices_ = megacycles / kMegacyclesPerNotice;
    sdk::notice(name, " has simulated ", megacycles, " million cycles, and is at node '",
                node.name(), "'");
  }
}

Program::Program(const Device& owner, sdk::Graph partition, std::optional<sdk::BlobReader> blob)
    : device(owner),
      graph(std::move(partition)),
      commands(blob),
      layers(fuse(*device.driver, graph, device.fuses, commands ? &*commands : nullptr)),
      constants(constants_of(layers)) {
  const auto is_altered = [](const Layer& layer) {
    return layer.weights && layer.weights->has_lost_precision;
  };
  if (const auto first = std::ranges::find_if(layers, is_altered); first != layers.end()) {
    sdk::notice(device.name, " takes weights from -127 to 127 about their zero, so it quantises ",
                "those of ", std::ranges::count_if(layers, is_altered),
                " layers again, starting with node '", first->head().name(), "'");
  }
}

void Program::save(sdk::BlobWriter writer) const {
  for (const Node node : graph.nodes) {
    const auto layer = std::ranges::find(layers, node, &Layer::head);
    if (layer != layers.end() && layer->weights) {
      layer->weights->save(*device.driver, writer);
    }
  }
  if (const sdk::FixedShapes shapes(graph); shapes.are_complete()) {
    make_plan(graph, layers, constants, shapes.get()).save(writer);
  }
}

}  // namespace hexrun::fpga
