#include "session/compilation.hpp"

#include "base/thread_context.hpp"
#include "session/auto_device.hpp"
#include "session/failover.hpp"

namespace hexrun::core {
namespace {

std::shared_ptr<const Runner> compile_for_listed_devices(std::unique_ptr<Graph> graph,
                                                         RunnerOptions options) {
  const Pins& pins = options.compile.passes.pins;
  for (const auto* by_name : {&pins.nodes, &pins.operators}) {
    for (const auto& [name, device] : *by_name) {
      options.devices.pinned.insert(device);
    }
  }
  options.compile.devices = open_devices(*options.compile.registry, options.devices);
  return compile_with_failover(std::move(graph), std::move(options.compile), *options.threads);
}

}  // namespace

std::shared_ptr<const Runner> compile_runner(std::unique_ptr<Graph> graph,
                                             const RunnerOptions& options,
                                             const CancellationToken& cancellation) {
  const std::vector<std::string>& names = options.devices.names;
  const bool is_auto = std::ranges::count(names, "auto") > 0;
  if (is_auto && names.size() > 1) {
    fail(HXR_ERROR_USAGE, "'auto' cannot be listed with other devices");
  }
  std::shared_ptr<const Runner> runner;
  const auto compile = [&] {
    runner = is_auto ? compile_for_fastest_device(*graph, options, compile_for_listed_devices)
                     : compile_for_listed_devices(std::move(graph), options);
  };
  options.threads->execute([&] { with_cancellation(cancellation, compile); });
  return runner;
}

}  // namespace hexrun::core
