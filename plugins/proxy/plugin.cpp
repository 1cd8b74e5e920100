// The proxy that `--isolate` uses: it runs a backend in a worker process.
#include "proxy/device.hpp"

namespace hexrun::isolation {
namespace {

hxr_status enumerate(const hxr_target* target, hxr_device_sink sink, void* context) {
  return sdk::guard([&] {
    Services services;
    Reader reply = Worker(Target(*target), services).ask(Writer(Request::kEnumerate));
    for (size_t left = reply.count(); left > 0; --left) {
      // The shared memory is laid out for one set of shapes, so no cache can grow in it.
      const uint32_t flags =
          (reply.get<uint32_t>() & ~HXR_DEVICE_GROWS_CACHES) | HXR_DEVICE_RESTARTS;
      const std::string name = reply.string();
      const std::string description = reply.string();
      const std::string unavailable = reply.string();
      const auto gflops = reply.get<uint64_t>();
      const auto queue_depth = reply.get<uint64_t>();
      const hxr_device_info info{sizeof info,
                                 flags,
                                 name.c_str(),
                                 description.c_str(),
                                 unavailable.empty() ? nullptr : unavailable.c_str(),
                                 gflops,
                                 queue_depth};
      sink(context, &info);
    }
  });
}

hxr_status open(const hxr_target* target, const hxr_device_config* config, hxr_device** device) {
  return sdk::guard([&] { *device = reinterpret_cast<hxr_device*>(new Device(*target, *config)); });
}

constexpr hxr_backend kBackend = sdk::BackendAdapter<Device>::once_open();
constexpr hxr_proxy kProxy{sizeof(hxr_proxy), enumerate, open, &kBackend};

}  // namespace
}  // namespace hexrun::isolation

const hxr_plugin* hexrun_plugin(const hxr_host* host) {
  return hexrun::sdk::describe_plugin(host, [] {
    return hexrun::sdk::PluginContents{.name = "proxy-process",
                                       .description = "Runs a backend in a worker process",
                                       .proxy = &hexrun::isolation::kProxy};
  });
}
