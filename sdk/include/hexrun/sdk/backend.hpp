// Turns a C++ class into an `hxr_backend`. `device.h` has the contract of each member:
//
//   class Device {
//     static bool knows(std::string_view domain, const hxr_op&);
//     static std::vector<DeviceInfo> enumerate();
//     explicit Device(const DeviceConfig&);
//     void supports(Node) const;  // Throws HXR_ERROR_UNSUPPORTED, with the reason, to decline.
//     using Program = ...;        // Program(const Device&, const Graph&); optionally named_units()
//     using Instance = ...;       // Instance(const Program&, Shapes); scratch_bytes(); run(Call)
//   };
//
// These members are optional:
//
//   hxr_estimate Device::estimate(Node, Inputs, Inputs outputs) const;
//   void Instance::tune(Call, Tuner);
//   void Instance::submit(Call, Completion);
//   const char* Device::target() const;
//   void Program::save(BlobWriter) const;
//   Program(const Device&, const Graph&, BlobReader);  // With it, the other is optional too.
//   void* Device::allocate(size_t bytes) const noexcept;  // With `deallocate(void*)`.
//   void Device::pin(void* memory, size_t bytes) const;   // With `unpin(void*)`.
#pragma once

#include <map>

#include "hexrun/sdk/blob.hpp"
#include "hexrun/sdk/call.hpp"
#include "hexrun/sdk/tuner.hpp"

namespace hexrun::sdk {

struct DeviceInfo {
  std::string name;
  std::string description;
  uint32_t flags = 0;
  std::string unavailable;   ///< Why it cannot be opened; empty if it can.
  uint64_t gflops = 0;       ///< An estimate that ranks devices, or 0.
  uint64_t queue_depth = 0;  ///< How many runs keep it busy, or 0 for the default.
};

/// Ends a run that `submit` began. Call one of the two functions, once.
class Completion {
 public:
  Completion(hxr_completion done, void* context) : done_(done), context_(context) {}

  void succeed() const { done_(context_, nullptr); }

  void fail(const Error& error) const {
    const hxr_error plain = error.to_abi();
    done_(context_, &plain);
  }

 private:
  hxr_completion done_;
  void* context_;
};

/// `hxr_cache` has the contract.
class Cache {
 public:
  explicit Cache(const hxr_cache* cache = nullptr) : cache_(cache) {}

  /// Empty for a miss.
  std::string load(std::string_view key) const {
    std::string entry;
    const hxr_bytes_sink sink = [](void* context, const void* bytes, size_t size) {
      guard([&] {
        static_cast<std::string*>(context)->assign(static_cast<const char*>(bytes), size);
      });
    };
    cache_->load(cache_, key.data(), key.size(), sink, &entry);
    return entry;
  }

  void store(std::string_view key, std::string_view entry) const {
    cache_->store(cache_, key.data(), key.size(), entry.data(), entry.size());
  }

 private:
  const hxr_cache* cache_;
};

struct DeviceConfig {
  std::string name;
  bool fuse = true;
  bool f16 = false;
  Cache cache;
  std::map<std::string, std::string, std::less<>> options;
  bool compile_only = false;

  void refuse_options_but(std::initializer_list<std::string_view> keys) const {
    for (const auto& [key, value] : options) {
      if (std::ranges::find(keys, key) == keys.end()) {
        fail(HXR_ERROR_USAGE, "unknown option '", key, "'; the device takes ",
             keys.size() == 0 ? "none" : join(keys));
      }
    }
  }
};

/// The concrete tensors of a partition's values, during `instantiate`.
class Shapes {
 public:
  explicit Shapes(const hxr_tensor* const* tensors) : tensors_(tensors) {}

  TensorView operator[](Value value) const { return *tensors_[value.id()]; }

 private:
  const hxr_tensor* const* tensors_;
};

struct NamedUnit {
  const char* name;
  std::span<const hxr_node* const> nodes;
};

struct BackendNames {
  const char* name;
  const char* alias = nullptr;
  uint32_t fallback_order = 0;
};

template <class Device>
class BackendAdapter {
 public:
  static constexpr hxr_backend table(const BackendNames& names) {
    hxr_backend backend = once_open();
    backend.fallback_order = names.fallback_order;
    backend.name = names.name;
    backend.alias = names.alias;
    backend.knows = knows;
    backend.enumerate = enumerate;
    backend.open = open;
    return backend;
  }

  /// The functions of an open device, which are all that a proxy's backend has.
  static constexpr hxr_backend once_open() {
    hxr_backend backend{
        .struct_size = sizeof(hxr_backend),
        .close = release<Device, hxr_device>,
        .supports = supports,
        .instantiate = instantiate,
        .run = run,
        .release_instance = release<Instance, hxr_instance>,
        .release_program = release<Program, hxr_program>,
        .list_units = list_units,
        .tune = tune_if_any(),
        .estimate = estimate_if_any(),
        .submit = submit_if_any(),
    };
    add_compilation(backend);
    add_host_memory(backend);
    return backend;
  }

 private:
  using Program = typename Device::Program;
  using Instance = typename Device::Instance;

  template <class Object, class Handle>
  static void release(Handle* handle) {
    delete reinterpret_cast<Object*>(handle);
  }

  static int32_t knows(const char* domain, const hxr_op* op) {
    return Device::knows(domain, *op) ? 1 : 0;
  }

  static hxr_status enumerate(hxr_device_sink sink, void* context) {
    return guard([&] {
      for (const DeviceInfo& info : Device::enumerate()) {
        const hxr_device_info plain{sizeof plain,
                                    info.flags,
                                    info.name.c_str(),
                                    info.description.c_str(),
                                    info.unavailable.empty() ? nullptr : info.unavailable.c_str(),
                                    info.gflops,
                                    info.queue_depth};
        sink(context, &plain);
      }
    });
  }

  static hxr_status open(const hxr_device_config* plain, hxr_device** device) {
    return guard([&] {
      DeviceConfig config{.name = plain->name,
                          .fuse = (plain->flags & HXR_CONFIG_NO_FUSION) == 0,
                          .f16 = (plain->flags & HXR_CONFIG_F16) != 0,
                          .cache = Cache(plain->cache),
                          .compile_only = (plain->flags & HXR_CONFIG_COMPILE_ONLY) != 0};
      for (size_t i = 0; i < plain->num_options; ++i) {
        config.options[plain->option_keys[i]] = plain->option_values[i];
      }
      *device = reinterpret_cast<hxr_device*>(new Device(config));
    });
  }

  static hxr_status supports(hxr_device* device, const hxr_node* node) {
    return guard([&] { reinterpret_cast<const Device*>(device)->supports(node); });
  }

  /// `blob` is nothing for `compile`, and the blob for `load`.
  static hxr_status make_program(hxr_device* device, const hxr_graph* partition,
                                 hxr_program** program, auto... blob) {
    return guard([&] {
      const auto& owner = *reinterpret_cast<const Device*>(device);
      *program = reinterpret_cast<hxr_program*>(new Program(owner, Graph(partition), blob...));
    });
  }

  static constexpr void add_compilation(hxr_backend& backend) {
    constexpr bool kLoads = std::is_constructible_v<Program, const Device&, Graph, BlobReader>;
    if constexpr (!kLoads || std::is_constructible_v<Program, const Device&, Graph>) {
      backend.compile = make_program<>;
    }
    if constexpr (kLoads) {
      backend.load = [](hxr_device* device, const hxr_graph* partition, const hxr_blob* blob,
                        hxr_program** program) {
        return make_program(device, partition, program, BlobReader(blob));
      };
    }
    if constexpr (requires(const Program& own, BlobWriter writer) { own.save(writer); }) {
      backend.save = [](const hxr_program* program, const hxr_blob_writer* writer) {
        return guard([&] { reinterpret_cast<const Program*>(program)->save(BlobWriter(writer)); });
      };
    }
    if constexpr (requires(const Device& own) {
                    { own.target() } -> std::same_as<const char*>;
                  }) {
      backend.target = [](hxr_device* device) {
        return reinterpret_cast<const Device*>(device)->target();
      };
    }
  }

  static constexpr void add_host_memory(hxr_backend& backend) {
    if constexpr (requires(const Device& own) { own.deallocate(own.allocate(size_t{1})); }) {
      backend.allocate = [](hxr_device* device, size_t bytes) -> void* {
        return reinterpret_cast<const Device*>(device)->allocate(bytes);
      };
      backend.deallocate = [](hxr_device* device, void* memory) {
        reinterpret_cast<const Device*>(device)->deallocate(memory);
      };
    }
    if constexpr (requires(const Device& own) { own.pin(nullptr, size_t{1}); }) {
      backend.pin = [](hxr_device* device, void* memory, size_t bytes) {
        return guard([&] { reinterpret_cast<const Device*>(device)->pin(memory, bytes); });
      };
      backend.unpin = [](hxr_device* device, void* memory) {
        reinterpret_cast<const Device*>(device)->unpin(memory);
      };
    }
  }

  static hxr_status list_units(const hxr_program* program, hxr_unit_sink sink, void* context) {
    return guard([&] {
      if constexpr (requires(const Program& own) { own.named_units(); }) {
        for (const NamedUnit& unit : reinterpret_cast<const Program*>(program)->named_units()) {
          const hxr_unit plain{sizeof plain, unit.name, unit.nodes.size(), unit.nodes.data()};
          sink(context, &plain);
        }
      }
    });
  }

  static hxr_status instantiate(const hxr_program* program, const hxr_tensor* const* values,
                                hxr_instance** instance, size_t* scratch_bytes) {
    return guard([&] {
      const auto& owner = *reinterpret_cast<const Program*>(program);
      auto made = std::make_unique<Instance>(owner, Shapes(values));
      *scratch_bytes = made->scratch_bytes();
      *instance = reinterpret_cast<hxr_instance*>(made.release());
    });
  }

  static hxr_status run(hxr_instance* instance, const hxr_call* call) {
    return guard([&] { reinterpret_cast<Instance*>(instance)->run(Call(call)); });
  }

  static constexpr decltype(hxr_backend::tune) tune_if_any() {
    if constexpr (requires(Instance& own, Call call, Tuner tuner) { own.tune(call, tuner); }) {
      return [](hxr_instance* instance, const hxr_call* call, const hxr_tuner* tuner) {
        const Cancellable cancellable(call);
        return guard(
            [&] { reinterpret_cast<Instance*>(instance)->tune(Call(call), Tuner(tuner)); });
      };
    }
    return nullptr;
  }

  static constexpr decltype(hxr_backend::estimate) estimate_if_any() {
    if constexpr (requires { &Device::estimate; }) {
      return [](hxr_device* device, const hxr_node* node, const hxr_tensor* const* inputs,
                const hxr_tensor* const* outputs, hxr_estimate* result) {
        return guard([&] {
          const hxr_estimate found = reinterpret_cast<const Device*>(device)->estimate(
              node, {inputs, node->num_inputs}, {outputs, node->num_outputs});
          result->compute_ns = found.compute_ns;
          result->latency_ns = found.latency_ns;
          result->bytes_per_second = found.bytes_per_second;
        });
      };
    }
    return nullptr;
  }

  static constexpr decltype(hxr_backend::submit) submit_if_any() {
    if constexpr (requires(Instance& own, Call call, Completion end) { own.submit(call, end); }) {
      return [](hxr_instance* instance, const hxr_call* call, hxr_completion done, void* context) {
        return guard([&] {
          reinterpret_cast<Instance*>(instance)->submit(Call(call), Completion(done, context));
        });
      };
    }
    return nullptr;
  }
};

}  // namespace hexrun::sdk
