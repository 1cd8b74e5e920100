// The C++ API: a thin, header-only wrapper of hexrun.h, with handles that release themselves and
// failures thrown as hexrun::Error. `graph_builder.hpp` adds models that have no file.
#pragma once

#include <filesystem>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <optional>

#include "hexrun/hexrun.h"
#include "hexrun/lod.hpp"

namespace hexrun {

/// Whether to stop. It is asked often and from several threads at once, and must not throw.
using Cancelled = std::function<bool()>;

namespace detail {

/// For either kind of options. They borrow `cancelled`.
template <class Options>
void set_cancelled(Options& options, const Cancelled& cancelled) {
  if (cancelled) {
    options.cancelled = [](void* context) -> int32_t {
      return (*static_cast<const Cancelled*>(context))() ? 1 : 0;
    };
    options.context = const_cast<Cancelled*>(&cancelled);
  }
}

inline void check(hxr_status status) {
  if (status != HXR_OK) {
    hxr_error failure = *hxr_last_failure();
    failure.status = status;
    throw Error(failure);
  }
}

template <class T, class Create, class... Arguments>
std::shared_ptr<T> make(void (*release)(T*), Create create, Arguments... arguments) {
  T* handle = nullptr;
  check(create(arguments..., &handle));
  return {handle, release};
}

template <class Create, class... Arguments>
std::string report(Create create, Arguments... arguments) {
  return make(hxr_report_release, create, arguments...).get();
}

inline const char* c_string(const std::optional<std::string>& string) {
  return string ? string->c_str() : nullptr;
}

inline std::vector<const char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<const char*> pointers(strings.size());
  std::ranges::transform(strings, pointers.begin(), [](const auto& one) { return one.c_str(); });
  return pointers;
}

inline std::vector<const hxr_tensor*> c_tensors(const std::vector<TensorView>& tensors) {
  std::vector<const hxr_tensor*> pointers(tensors.size());
  std::ranges::transform(tensors, pointers.begin(), [](const auto& one) { return &one; });
  return pointers;
}

}  // namespace detail

/// Borrowed from the model or the result that gave it.
struct Port {
  std::string_view name;
  TensorView tensor;
};

struct RuntimeOptions {
  std::vector<std::string> plugin_files;
  std::vector<std::string> plugin_folders;
  std::vector<std::string> extras;
};

class Runtime {
 public:
  explicit Runtime(const RuntimeOptions& options = {}) {
    const auto files = detail::c_strings(options.plugin_files);
    const auto folders = detail::c_strings(options.plugin_folders);
    const auto extras = detail::c_strings(options.extras);
    const hxr_runtime_options plain{sizeof plain,   files.size(),  files.data(), folders.size(),
                                    folders.data(), extras.size(), extras.data()};
    handle_ = detail::make(hxr_runtime_release, hxr_runtime_create, &plain);
  }

  /// JSON on "plugins", "devices" or "ops".
  std::string report(const std::string& topic) const {
    return detail::report(hxr_runtime_report, get(), topic.c_str());
  }

  const hxr_runtime* get() const { return handle_.get(); }

 private:
  std::shared_ptr<hxr_runtime> handle_;
};

struct ModelOptions {
  std::optional<std::string> params;
  std::optional<std::string> folder;  ///< For a model in memory: where its other files are.
};

class Model {
 public:
  Model(const Runtime& runtime, const std::filesystem::path& path,
        const ModelOptions& options = {}) {
    const hxr_model_options plain{sizeof plain, detail::c_string(options.params)};
    handle_ = detail::make(hxr_model_release, hxr_model_load, runtime.get(), path.c_str(), &plain);
  }

  Model(const Runtime& runtime, std::span<const std::byte> bytes,
        const ModelOptions& options = {}) {
    const hxr_model_options plain{sizeof plain, detail::c_string(options.params)};
    handle_ = detail::make(hxr_model_release, hxr_model_load_memory, runtime.get(), bytes.data(),
                           bytes.size(), detail::c_string(options.folder), &plain);
  }

  explicit Model(std::shared_ptr<hxr_model> handle) : handle_(std::move(handle)) {}

  std::vector<Port> inputs() const { return ports(hxr_model_num_inputs, hxr_model_input); }

  /// Those that have a default. In a run they may follow the others; `TensorView()` leaves one out.
  std::vector<Port> optional_inputs() const {
    return ports(hxr_model_num_optional_inputs, hxr_model_optional_input);
  }

  size_t find_input(const std::string& name) const {
    size_t index = 0;
    detail::check(hxr_model_find_input(get(), name.c_str(), &index));
    return index;
  }

  /// JSON. `types` is empty, or has each input's shape.
  std::string inspect(const std::vector<TensorView>& types = {}) const {
    auto pointers = detail::c_tensors(types);
    pointers.resize(hxr_model_num_inputs(get()));
    return detail::report(hxr_model_inspect, get(), pointers.data());
  }

  const hxr_model* get() const { return handle_.get(); }

 private:
  std::vector<Port> ports(size_t (*count)(const hxr_model*),
                          const hxr_port* (*at)(const hxr_model*, size_t)) const {
    std::vector<Port> list;
    while (list.size() < count(get())) {
      const hxr_port* port = at(get(), list.size());
      list.push_back({port->name, *port->tensor});
    }
    return list;
  }

  std::shared_ptr<hxr_model> handle_;
};

class Result {
 public:
  explicit Result(std::shared_ptr<hxr_result> handle) : handle_(std::move(handle)) {}

  size_t size() const { return hxr_result_num_outputs(handle_.get()); }

  Port operator[](size_t index) const { return {port(index).name, *port(index).tensor}; }

  /// Whether the graph shows that an output needs no softmax: see HXR_PORT_PROBABILITIES.
  bool holds_probabilities(size_t index) const {
    return (port(index).flags & HXR_PORT_PROBABILITIES) != 0;
  }

  /// A result with just that output, which keeps no other's memory.
  Result select(size_t index) const {
    return Result(detail::make(hxr_result_release, hxr_result_select, handle_.get(), index));
  }

  /// JSON. The run must have asked for it.
  std::string report() const { return detail::report(hxr_result_report, handle_.get()); }

 private:
  const hxr_port& port(size_t index) const {
    const hxr_port* found = hxr_result_output(handle_.get(), index);
    if (found == nullptr) {
      fail(HXR_ERROR_USAGE, "there is no output ", index, " among ", size());
    }
    return *found;
  }

  std::shared_ptr<hxr_result> handle_;
};

/// Copies the elements of an f32 tensor, which may be on a device.
inline std::vector<float> read_floats(const TensorView& tensor) {
  if (tensor.buffer == nullptr) {
    return tensor.to_vector<float>();
  }
  std::vector<float> elements(tensor.buffer->bytes / sizeof(float));
  detail::check(tensor.buffer->read(tensor.buffer, elements.data()));
  return elements;
}

/// The least and the greatest element of some tensors, by their names.
using Ranges = std::map<std::string, std::array<double, 2>>;

/// Threads that several sessions share. 0 is as many as the process may use.
class ThreadPool {
 public:
  explicit ThreadPool(uint32_t threads = 0)
      : handle_(detail::make(hxr_thread_pool_release, hxr_thread_pool_create, threads)) {}

  const hxr_thread_pool* get() const { return handle_.get(); }

 private:
  std::shared_ptr<hxr_thread_pool> handle_;
};

/// `hxr_session_options` describes the fields.
struct SessionOptions {
  std::string devices = "default";
  uint32_t threads = 0;
  bool optimize = true;
  bool fallback = true;
  uint32_t cached_shapes = 0;
  std::vector<std::string> fetches;
  std::vector<std::string> device_options;
  std::string precision;  ///< Empty for the default.
  Ranges ranges;
  std::optional<std::string> cache_folder;
  std::map<std::string, std::string> node_pins;  ///< Devices, by the nodes' names.
  std::map<std::string, std::string> operator_pins;
  size_t memory_limit = 0;
  bool isolate = false;
  std::string isolated;
  uint64_t isolation_timeout_ms = 0;
  uint64_t timeout_ms = 0;
  Cancelled cancelled;
  std::optional<ThreadPool> thread_pool;
  std::vector<int64_t> buckets;
};

using NamedTensors = std::map<std::string, TensorView>;

struct RunOptions {
  bool report = false;
  bool profile = false;
  bool keep_on_device = false;
  bool guard = false;
  Cancelled cancelled;
  NamedTensors bound_outputs;  ///< The caller's own memory for some outputs.
  int64_t priority = 0;
};

/// Is given a future that is ready. It may be called on any thread, and must not throw.
using RunCallback = std::function<void(std::future<Result>)>;

namespace detail {

/// A list of `hxr_port`s that borrows from `tensors`.
struct PortList {
  explicit PortList(const NamedTensors& tensors) {
    ports.reserve(tensors.size());
    for (const auto& [name, tensor] : tensors) {
      pointers.push_back(&ports.emplace_back(hxr_port{sizeof(hxr_port), name.c_str(), &tensor, 0}));
    }
  }

  std::vector<hxr_port> ports;
  std::vector<const hxr_port*> pointers;
};

/// The result borrows from both arguments.
inline hxr_run_options c_options(const RunOptions& options, const PortList& bound) {
  hxr_run_options plain{
      .struct_size = sizeof plain,
      .flags = (options.report ? HXR_RUN_REPORT : 0) | (options.profile ? HXR_RUN_PROFILE : 0) |
               (options.keep_on_device ? HXR_RUN_KEEP_ON_DEVICE : 0) |
               (options.guard ? HXR_RUN_GUARD : 0),
      .cancelled = nullptr,
      .context = nullptr,
      .num_bound_outputs = bound.pointers.size(),
      .bound_outputs = bound.pointers.data(),
      .priority = options.priority,
  };
  set_cancelled(plain, options.cancelled);
  return plain;
}

/// Calls `hxr_session_run` or `hxr_stream_run`.
template <class Run, class Handle>
Result run(Run function, Handle* handle, const std::vector<TensorView>& inputs,
           const RunOptions& options) {
  const PortList bound(options.bound_outputs);
  const hxr_run_options plain = c_options(options, bound);
  const auto pointers = c_tensors(inputs);
  return Result(
      make(hxr_result_release, function, handle, pointers.data(), pointers.size(), &plain));
}

/// What an asynchronous run keeps until it ends.
struct AsyncRun {
  /// A failure to start goes the way of any other.
  static void start(std::unique_ptr<AsyncRun> run, const hxr_session* session,
                    const std::vector<TensorView>& inputs) {
    const PortList bound(run->options.bound_outputs);
    const hxr_run_options plain = c_options(run->options, bound);
    const auto pointers = c_tensors(inputs);
    AsyncRun* const context = run.release();
    if (hxr_session_run_async(session, pointers.data(), pointers.size(), &plain, end, context) !=
        HXR_OK) {
      end(context, hxr_last_failure(), nullptr);
    }
  }

  static void end(void* context, const hxr_error* failure, hxr_result* result) noexcept {
    const std::unique_ptr<AsyncRun> run(static_cast<AsyncRun*>(context));
    try {
      if (failure != nullptr) {
        throw Error(*failure);
      }
      run->promise.set_value(Result({result, hxr_result_release}));
    } catch (...) {
      run->promise.set_exception(std::current_exception());
    }
    if (run->callback) {
      run->callback(run->promise.get_future());
    }
  }

  RunOptions options;
  RunCallback callback;
  std::promise<Result> promise;
};

}  // namespace detail

/// For each state, the name of its input and then that of its output. `hxr_state` has the rules.
using States = std::vector<std::pair<std::string, std::string>>;

/// Runs a recurrent model step by step, and keeps its states. `hexrun.h` has the contract.
class Stream {
 public:
  explicit Stream(std::shared_ptr<hxr_stream> handle) : handle_(std::move(handle)) {}

  // A second stream comes only from `copy`, so that no two objects share their states by mistake.
  Stream(Stream&&) = default;
  Stream& operator=(Stream&&) = default;

  /// The model's inputs that are not states.
  std::vector<Port> inputs() const {
    std::vector<Port> list;
    while (const hxr_port* port = hxr_stream_input(handle_.get(), list.size())) {
      list.push_back({port->name, *port->tensor});
    }
    return list;
  }

  Result run(const std::vector<TensorView>& inputs, const RunOptions& options = {}) {
    return detail::run(hxr_stream_run, handle_.get(), inputs, options);
  }

  int64_t length() const {
    int64_t extent = 0;
    detail::check(hxr_stream_length(handle_.get(), &extent));
    return extent;
  }

  void cut(int64_t length) { detail::check(hxr_stream_cut(handle_.get(), length)); }
  void reset() { detail::check(hxr_stream_reset(handle_.get())); }

  Stream copy() const {
    return Stream(detail::make(hxr_stream_release, hxr_stream_copy, handle_.get()));
  }

  Result states() const {
    return Result(detail::make(hxr_result_release, hxr_stream_states, handle_.get()));
  }

  void set_states(const NamedTensors& states) {
    const detail::PortList list(states);
    detail::check(hxr_stream_set_states(handle_.get(), list.pointers.data(), list.pointers.size()));
  }

 private:
  std::shared_ptr<hxr_stream> handle_;
};

struct TuneOptions {
  Cancelled cancelled;
  std::function<void(size_t done, size_t total)> progress;  ///< It must not throw.
};

namespace detail {

/// Returns `use(plain)`, whose argument lasts for that call.
template <class Use>
auto with_c_options(const SessionOptions& options, const Use& use) {
  const auto fetches = c_strings(options.fetches);
  const auto device_options = c_strings(options.device_options);
  std::vector<const char*> range_names;
  std::vector<double> ranges;
  for (const auto& [name, range] : options.ranges) {
    range_names.push_back(name.c_str());
    ranges.insert(ranges.end(), range.begin(), range.end());
  }
  std::vector<hxr_pin> pins;
  for (const auto& [node, device] : options.node_pins) {
    pins.push_back({sizeof(hxr_pin), node.c_str(), nullptr, device.c_str()});
  }
  for (const auto& [op, device] : options.operator_pins) {
    pins.push_back({sizeof(hxr_pin), nullptr, op.c_str(), device.c_str()});
  }
  std::vector<const hxr_pin*> pin_pointers(pins.size());
  std::ranges::transform(pins, pin_pointers.begin(), [](const hxr_pin& pin) { return &pin; });
  hxr_session_options plain{
      .struct_size = sizeof plain,
      .flags = (options.optimize ? 0 : HXR_SESSION_NO_OPTIMIZE) |
               (options.fallback ? 0 : HXR_SESSION_NO_FALLBACK) |
               (options.isolate ? HXR_SESSION_ISOLATE : 0),
      .devices = options.devices.c_str(),
      .threads = options.threads,
      .cached_shapes = options.cached_shapes,
      .num_fetches = fetches.size(),
      .fetches = fetches.data(),
      .num_device_options = device_options.size(),
      .device_options = device_options.data(),
      .precision = options.precision.empty() ? nullptr : options.precision.c_str(),
      .num_ranges = range_names.size(),
      .range_names = range_names.data(),
      .ranges = ranges.data(),
      .cache_folder = c_string(options.cache_folder),
      .num_pins = pins.size(),
      .pins = pin_pointers.data(),
      .memory_limit = options.memory_limit,
      .isolated = options.isolated.c_str(),
      .isolation_timeout_ms = options.isolation_timeout_ms,
      .timeout_ms = options.timeout_ms,
      .cancelled = nullptr,
      .context = nullptr,
      .thread_pool = options.thread_pool ? options.thread_pool->get() : nullptr,
      .num_buckets = options.buckets.size(),
      .buckets = options.buckets.data(),
  };
  set_cancelled(plain, options.cancelled);
  return use(&plain);
}

}  // namespace detail

/// Writes a package, and returns a report in JSON. Each entry of `shapes` has every input's type.
inline std::string compile(const Model& model, const SessionOptions& options,
                           const std::vector<std::vector<TensorView>>& shapes,
                           const std::filesystem::path& path) {
  std::vector<const hxr_tensor*> types;
  for (const std::vector<TensorView>& one : shapes) {
    require(one.size() == hxr_model_num_inputs(model.get()), "the model has ",
            hxr_model_num_inputs(model.get()), " inputs, but a set of shapes has ", one.size());
    std::ranges::copy(detail::c_tensors(one), std::back_inserter(types));
  }
  return detail::with_c_options(options, [&](const hxr_session_options* plain) {
    return detail::report(hxr_model_compile, model.get(), plain, types.data(), shapes.size(),
                          path.c_str());
  });
}

class Session {
 public:
  explicit Session(const Model& model, const SessionOptions& options = {}) {
    handle_ = detail::with_c_options(options, [&](const hxr_session_options* plain) {
      return detail::make(hxr_session_release, hxr_session_create, model.get(), plain);
    });
  }

  Result run(const std::vector<TensorView>& inputs, const RunOptions& options = {}) const {
    return detail::run(hxr_session_run, handle_.get(), inputs, options);
  }

  /// As in `session.stream({{"past_key_values.*", "present.*"}})`.
  Stream stream(const States& states) const {
    std::vector<hxr_state> plain;
    std::vector<const hxr_state*> pointers;
    plain.reserve(states.size());
    for (const auto& [input, output] : states) {
      plain.push_back({sizeof(hxr_state), input.c_str(), output.c_str()});
      pointers.push_back(&plain.back());
    }
    return Stream(detail::make(hxr_stream_release, hxr_stream_create, handle_.get(),
                               pointers.data(), pointers.size()));
  }

  /// What the inputs point to must last until the future is ready, even if it is dropped.
  std::future<Result> run_async(const std::vector<TensorView>& inputs,
                                RunOptions options = {}) const {
    auto run = std::make_unique<detail::AsyncRun>();
    run->options = std::move(options);
    std::future<Result> future = run->promise.get_future();
    detail::AsyncRun::start(std::move(run), handle_.get(), inputs);
    return future;
  }

  /// What the inputs point to must last until `callback` is called.
  void run_async(const std::vector<TensorView>& inputs, RunOptions options,
                 RunCallback callback) const {
    auto run = std::make_unique<detail::AsyncRun>();
    run->options = std::move(options);
    run->callback = std::move(callback);
    detail::AsyncRun::start(std::move(run), handle_.get(), inputs);
  }

  /// Its one output is memory for an input or a bound output, which the device reaches directly.
  Result allocate(const TensorView& type) const {
    return Result(detail::make(hxr_result_release, hxr_session_allocate, handle_.get(), &type));
  }

  /// JSON. With inputs, shapes and MACs are theirs.
  std::string explain(const std::vector<TensorView>& inputs = {}) const {
    const auto pointers = detail::c_tensors(inputs);
    return detail::report(hxr_session_explain, handle_.get(),
                          inputs.empty() ? nullptr : pointers.data(), pointers.size());
  }

  /// JSON. As `explain`, with the costs that some runs on these inputs show.
  std::string predict(const std::vector<TensorView>& inputs) const {
    const auto pointers = detail::c_tensors(inputs);
    return detail::report(hxr_session_predict, handle_.get(), pointers.data(), pointers.size());
  }

  /// JSON. Times the candidate kernels at these shapes, and keeps the winners in the cache.
  std::string tune(const std::vector<TensorView>& inputs, const TuneOptions& options = {}) const {
    hxr_tune_options plain{sizeof plain, nullptr, nullptr, const_cast<TuneOptions*>(&options)};
    if (options.cancelled) {
      plain.cancelled = [](void* context) -> int32_t {
        return static_cast<const TuneOptions*>(context)->cancelled() ? 1 : 0;
      };
    }
    if (options.progress) {
      plain.progress = [](void* context, size_t done, size_t total) {
        static_cast<const TuneOptions*>(context)->progress(done, total);
      };
    }
    const auto pointers = detail::c_tensors(inputs);
    return detail::report(hxr_session_tune, handle_.get(), pointers.data(), pointers.size(),
                          &plain);
  }

 private:
  std::shared_ptr<hxr_session> handle_;
};

}  // namespace hexrun
