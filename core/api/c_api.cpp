// The functions of hexrun.h. Each checks its pointers, and hands over to the core's classes.
#include <cfloat>
#include <sstream>

#include "hexrun/hexrun.h"
#include "host/boundary.hpp"
#include "host/log.hpp"
#include "report/inspection.hpp"
#include "report/inventory.hpp"
#include "report/trace.hpp"
#include "run/session.hpp"

using namespace hexrun;
using namespace hexrun::core;

struct hxr_runtime {
  std::shared_ptr<const Registry> registry;
};

struct hxr_model {
  explicit hxr_model(Model read) : model(std::move(read)) {
    for (size_t port = 0; port < model.ports.size(); ++port) {
      inputs.push_back({sizeof(hxr_port), model.input(port).name().c_str(), &model.declared(port)});
    }
    for (const Value* constant : model.defaults) {
      optional_inputs.push_back(
          {sizeof(hxr_port), constant->name().c_str(), constant->offered.get()});
    }
  }

  Model model;
  std::vector<hxr_port> inputs;
  std::vector<hxr_port> optional_inputs;
};

struct hxr_session {
  std::shared_ptr<const Registry> registry;
  Session session;
  Origin origin;
};

struct hxr_result {
  hxr_result(std::shared_ptr<const Registry> plugins, std::vector<NamedTensor> made)
      : registry(std::move(plugins)), tensors(std::move(made)) {
    for (NamedTensor& output : tensors) {
      output.tensor.lod = output.lod.data();
      output.tensor.lod_size = output.lod.size();
      outputs.push_back({sizeof(hxr_port), output.name.c_str(), &output.tensor,
                         output.tensor.holds_probabilities ? HXR_PORT_PROBABILITIES : 0});
    }
  }

  std::shared_ptr<const Registry> registry;  ///< Keeps loaded the plugins that hold its buffers.
  std::vector<NamedTensor> tensors;
  std::vector<hxr_port> outputs;
  std::string report;
};

namespace {

template <class T>
T& given(T* pointer, std::string_view name) {
  if (pointer == nullptr) {
    fail(HXR_ERROR_USAGE, "the argument '", name, "' is null");
  }
  return *pointer;
}

/// Stores `make()` in `*out`, or null if it throws.
template <class T, class Make>
hxr_status produce(T** out, const Make& make) {
  return guard([&] {
    given(out, "result") = nullptr;
    *out = make();
  });
}

char* copy_out(const std::string& report) {
  char* copy = new char[report.size() + 1];
  std::copy_n(report.c_str(), report.size() + 1, copy);
  return copy;
}

template <class T>
std::span<const T> list_of(const T* first, size_t count, std::string_view name) {
  return count == 0 ? std::span<const T>() : std::span(&given(first, name), count);
}

template <class String>
std::vector<String> strings_of(const char* const* first, size_t count, std::string_view name) {
  std::vector<String> strings;
  for (const char* string : list_of(first, count, name)) {
    strings.emplace_back(&given(string, name));
  }
  return strings;
}

std::vector<std::string> device_names(const char* list) {
  std::vector<std::string> names;
  std::istringstream entries{std::string(or_empty(list))};
  for (std::string name; std::getline(entries >> std::ws, name, ',');) {
    names.push_back(name.substr(0, name.find_last_not_of(' ') + 1));
  }
  return names;
}

std::optional<Ranges> int8_ranges(const hxr_session_options& plain) {
  const std::string_view precision = plain.precision != nullptr ? plain.precision : "fp32";
  if (precision != "fp32" && precision != "fp16" && precision != "int8") {
    fail(HXR_ERROR_USAGE, "the precision '", precision, "' is none of fp32, fp16 and int8");
  }
  if (precision != "int8" && plain.num_ranges > 0) {
    fail(HXR_ERROR_USAGE, "the precision '", precision, "' takes no ranges");
  }
  Ranges ranges;
  const double* next = plain.ranges;
  for (const std::string& name :
       strings_of<std::string>(plain.range_names, plain.num_ranges, "range_names")) {
    if (next == nullptr ||
        !(-FLT_MAX / 2 <= next[0] && next[0] <= next[1] && next[1] <= FLT_MAX / 2)) {
      fail(HXR_ERROR_USAGE, "the range of '", name, "' must be finite, with its least first");
    }
    ranges[name] = {next[0], next[1]};
    next += 2;
  }
  return precision == "int8" ? std::optional(ranges) : std::nullopt;
}

DeviceRequest device_request(const hxr_session_options& plain) {
  return {
      .names = device_names(plain.devices),
      .options =
          strings_of<std::string>(plain.device_options, plain.num_device_options, "device_options"),
      .fuse = (plain.flags & HXR_SESSION_NO_OPTIMIZE) == 0,
      .precision = std::string(or_empty(plain.precision)),
      .cache_folder =
          plain.cache_folder != nullptr ? plain.cache_folder : DiskCache::default_folder(),
      .isolates_named = (plain.flags & HXR_SESSION_ISOLATE) != 0,
      .isolated = device_names(plain.isolated),
      .isolation_timeout_ms = plain.isolation_timeout_ms,
  };
}

Pins pins_of(const hxr_session_options& plain) {
  Pins pins;
  for (const hxr_pin& pin : adopt_all(plain.pins, plain.num_pins)) {
    (pin.node != nullptr ? pins.nodes[pin.node] : pins.operators[&given(pin.op, "op")]) =
        &given(pin.device, "device");
  }
  return pins;
}

SessionOptions session_options(const hxr_session_options& plain) {
  return {
      .devices = device_request(plain),
      .optimize = (plain.flags & HXR_SESSION_NO_OPTIMIZE) == 0,
      .allow_fallback = (plain.flags & HXR_SESSION_NO_FALLBACK) == 0,
      .threads = plain.threads,
      .cached_shapes = plain.cached_shapes,
      .fetches = strings_of<std::string>(plain.fetches, plain.num_fetches, "fetches"),
      .int8 = int8_ranges(plain),
      .pins = pins_of(plain),
      .memory_limit = plain.memory_limit,
      .timeout_ms = plain.timeout_ms,
      .stop = Stop(plain.cancelled, plain.context),
  };
}

OptionalPath optional_path(const char* path) {
  return path != nullptr ? OptionalPath(path) : std::nullopt;
}

const hxr_port* port_at(const std::vector<hxr_port>& ports, size_t index) {
  return index < ports.size() ? &ports[index] : nullptr;
}

}  // namespace

const char* hxr_version() { return HEXRUN_VERSION; }

const char* hxr_last_error() { return host_table().last_error(); }

void hxr_set_notice_sink(hxr_notice_sink sink, void* context) { set_notice_sink(sink, context); }

void hxr_report_release(char* report) { delete[] report; }  // NOLINT: it takes ownership.

hxr_status hxr_runtime_create(const hxr_runtime_options* options, hxr_runtime** runtime) {
  return produce(runtime, [&] {
    using Path = std::filesystem::path;
    const hxr_runtime_options plain = adopt(options);
    return new hxr_runtime{std::make_shared<Registry>(SearchPaths{
        strings_of<Path>(plain.plugin_files, plain.num_plugin_files, "plugin_files"),
        strings_of<Path>(plain.plugin_folders, plain.num_plugin_folders, "plugin_folders"),
        strings_of<std::string>(plain.extras, plain.num_extras, "extras")})};
  });
}

void hxr_runtime_release(hxr_runtime* runtime) { delete runtime; }

hxr_status hxr_runtime_report(const hxr_runtime* runtime, const char* topic, char** report) {
  return produce(report, [&] {
    return copy_out(inventory(*given(runtime, "runtime").registry, or_empty(topic)));
  });
}

hxr_status hxr_model_load(const hxr_runtime* runtime, const char* path,
                          const hxr_model_options* options, hxr_model** model) {
  return produce(model, [&] {
    return new hxr_model(read_model(given(runtime, "runtime").registry, &given(path, "path"),
                                    optional_path(adopt(options).params)));
  });
}

hxr_status hxr_model_load_memory(const hxr_runtime* runtime, const void* bytes, size_t size,
                                 const char* folder, const hxr_model_options* options,
                                 hxr_model** model) {
  return produce(model, [&] {
    return new hxr_model(read_model(given(runtime, "runtime").registry,
                                    list_of(static_cast<const std::byte*>(bytes), size, "bytes"),
                                    optional_path(folder), optional_path(adopt(options).params)));
  });
}

void hxr_model_release(hxr_model* model) { delete model; }

size_t hxr_model_num_inputs(const hxr_model* model) {
  return model != nullptr ? model->inputs.size() : 0;
}

const hxr_port* hxr_model_input(const hxr_model* model, size_t index) {
  return model != nullptr ? port_at(model->inputs, index) : nullptr;
}

size_t hxr_model_num_optional_inputs(const hxr_model* model) {
  return model != nullptr ? model->optional_inputs.size() : 0;
}

const hxr_port* hxr_model_optional_input(const hxr_model* model, size_t index) {
  return model != nullptr ? port_at(model->optional_inputs, index) : nullptr;
}

hxr_status hxr_model_find_input(const hxr_model* model, const char* name, size_t* index) {
  return guard(
      [&] { given(index, "index") = find_input(given(model, "model").model, or_empty(name)); });
}

hxr_status hxr_model_inspect(const hxr_model* model, const hxr_tensor* const* types,
                             char** report) {
  return produce(report, [&] {
    Tensors assumed(given(model, "model").inputs.size());
    for (size_t i = 0; types != nullptr && i < assumed.size(); ++i) {
      if (adopt(types[i]).dtype != HXR_NO_DTYPE) {
        assumed[i] = Tensor::borrow(types[i]).type();
      }
    }
    return copy_out(inspect(model->model, assumed));
  });
}

hxr_status hxr_session_create(const hxr_model* model, const hxr_session_options* options,
                              hxr_session** session) {
  return produce(session, [&] {
    const Model& read = given(model, "model").model;
    return new hxr_session{read.registry, Session(read, session_options(adopt(options)))};
  });
}

// A child must not end its parent's threads, drivers and workers, so it leaves the session be.
void hxr_session_release(hxr_session* session) {
  if (session != nullptr && !session->origin.is_inherited()) {
    delete session;
  }
}

hxr_status hxr_session_explain(const hxr_session* session, const hxr_tensor* const* inputs,
                               size_t num_inputs, char** report) {
  return produce(report, [&] {
    Trace trace(given(session, "session").session.threads());
    session->session.explain(list_of(inputs, num_inputs, "inputs"), trace);
    return copy_out(trace.explanation());
  });
}

hxr_status hxr_session_run(const hxr_session* session, const hxr_tensor* const* inputs,
                           size_t num_inputs, const hxr_run_options* options, hxr_result** result) {
  return produce(result, [&] {
    const Session& compiled = given(session, "session").session;
    const hxr_run_options plain = adopt(options);
    std::optional<Trace> trace;
    if ((plain.flags & (HXR_RUN_REPORT | HXR_RUN_PROFILE)) != 0) {
      trace.emplace(compiled.threads());
    }
    auto made = std::make_unique<hxr_result>(
        session->registry,
        compiled.run(list_of(inputs, num_inputs, "inputs"), plain, trace ? &*trace : nullptr));
    if (trace) {
      made->report = trace->run_report((plain.flags & HXR_RUN_PROFILE) != 0);
    }
    return made.release();
  });
}

size_t hxr_result_num_outputs(const hxr_result* result) {
  return result != nullptr ? result->outputs.size() : 0;
}

const hxr_port* hxr_result_output(const hxr_result* result, size_t index) {
  return result != nullptr ? port_at(result->outputs, index) : nullptr;
}

hxr_status hxr_result_select(const hxr_result* result, size_t index, hxr_result** selected) {
  return produce(selected, [&] {
    if (index >= given(result, "result").tensors.size()) {
      fail(HXR_ERROR_USAGE, "there is no output ", index, " among ", result->tensors.size());
    }
    return new hxr_result(result->registry, {result->tensors[index]});
  });
}

hxr_status hxr_result_report(const hxr_result* result, char** report) {
  return produce(report, [&] {
    if (given(result, "result").report.empty()) {
      fail(HXR_ERROR_USAGE, "the run did not ask for a report");
    }
    return copy_out(result->report);
  });
}

void hxr_result_release(hxr_result* result) { delete result; }
