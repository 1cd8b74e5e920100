// The functions of hexrun.h. Each checks its pointers, and hands over to the core's classes.
#include "api/handles.hpp"
#include "base/log.hpp"
#include "diagnostics/inspection.hpp"
#include "diagnostics/inventory.hpp"
#include "diagnostics/tuning.hpp"
#include "package/compiler.hpp"
#include "package/reader.hpp"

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
          {sizeof(hxr_port), constant->name().c_str(), constant->optional_input.get()});
    }
  }

  Model model;
  std::vector<hxr_port> inputs;
  std::vector<hxr_port> optional_inputs;
};

namespace {

char* copy_out(const std::string& report) {
  char* copy = new char[report.size() + 1];
  std::copy_n(report.c_str(), report.size() + 1, copy);
  return copy;
}

OptionalPath optional_path(const char* path) {
  return path != nullptr ? OptionalPath(path) : std::nullopt;
}

char* describe(bool predicts, const hxr_session* session, const hxr_tensor* const* inputs,
               size_t num_inputs) {
  Trace trace(given(session, "session").session->threads());
  trace.lists_graphs = predicts;
  const auto method = predicts ? &Runner::predict : &Runner::explain;
  session->session->describe(method, list_of(inputs, num_inputs, "inputs"), trace);
  return copy_out(trace.explanation());
}

struct AsyncRun {
  hxr_session owner;
  ApiRun api;
  CheckedRun checked;
};

/// The run lets go of its session first, so that the process may end as soon as the callback has.
Detached run_and_call_back(std::unique_ptr<AsyncRun> run, hxr_run_callback callback,
                           void* context) {
  hxr_result* result = nullptr;
  std::exception_ptr failure;
  try {
    std::vector<NamedTensor> outputs = co_await run->owner.session->run(run->checked);
    result = run->api.result(run->owner, std::move(outputs));
  } catch (...) {
    failure = std::current_exception();
  }
  run.reset();
  if (!failure) {
    callback(context, nullptr, result);
    co_return;
  }
  const hxr_status status = guard([&] { std::rethrow_exception(failure); });
  const RecordedFailure kept = take_recorded_failure(status);
  callback(context, &kept.abi, nullptr);
}

}  // namespace

const char* hxr_version() { return HEXRUN_VERSION; }

const char* hxr_last_error() { return last_failure()->message; }

const hxr_error* hxr_last_failure() { return last_failure(); }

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
    const auto& registry = given(runtime, "runtime").registry;
    const OptionalPath params = optional_path(adopt(options).params);
    return new hxr_model(is_package(std::filesystem::path(&given(path, "path")))
                             ? read_package(registry, path, params)
                             : read_model(registry, path, params));
  });
}

hxr_status hxr_model_load_memory(const hxr_runtime* runtime, const void* bytes, size_t size,
                                 const char* folder, const hxr_model_options* options,
                                 hxr_model** model) {
  return produce(model, [&] {
    const auto& registry = given(runtime, "runtime").registry;
    const auto memory = list_of(static_cast<const std::byte*>(bytes), size, "bytes");
    const OptionalPath params = optional_path(adopt(options).params);
    return new hxr_model(is_package(memory)
                             ? read_package(registry, memory, params)
                             : read_model(registry, memory, optional_path(folder), params));
  });
}

hxr_status hxr_model_build(const hxr_runtime* runtime,
                           hxr_status (*fill)(void* context, hxr_builder* builder), void* context,
                           hxr_model** model) {
  return produce(model, [&] {
    const auto call_fill = [&](hxr_builder* builder) {
      // This is the message unless the builder leaves one of its own.
      record_message(HXR_ERROR_USAGE, "the function that fills the model has failed");
      check(given(fill, "fill")(context, builder));
    };
    return new hxr_model(build_model(given(runtime, "runtime").registry, call_fill));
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

hxr_status hxr_thread_pool_create(uint32_t threads, hxr_thread_pool** pool) {
  return produce(pool, [&] { return new hxr_thread_pool{std::make_shared<ThreadArena>(threads)}; });
}

void hxr_thread_pool_release(hxr_thread_pool* pool) { delete pool; }

hxr_status hxr_session_create(const hxr_model* model, const hxr_session_options* options,
                              hxr_session** session) {
  return produce(session, [&] {
    const Model& read = given(model, "model").model;
    return new hxr_session{read.registry,
                           std::make_shared<Session>(read, session_options(adopt(options)))};
  });
}

// A child must not end its parent's threads, drivers and workers, so it leaves the session be.
void hxr_session_release(hxr_session* session) {
  if (session != nullptr && !session->origin.is_inherited()) {
    delete session;
  }
}

hxr_status hxr_model_compile(const hxr_model* model, const hxr_session_options* options,
                             const hxr_tensor* const* shapes, size_t num_shapes, const char* path,
                             char** report) {
  return produce(report, [&] {
    const size_t num_inputs = given(model, "model").inputs.size();
    const auto types = list_of(shapes, num_shapes * num_inputs, "shapes");
    std::vector<Tensors> sets(num_shapes);
    for (size_t i = 0; i < types.size(); ++i) {
      sets[i / num_inputs].push_back(Tensor::borrow(&given(types[i], "shapes")).type());
    }
    return copy_out(
        compile_package(model->model, session_options(adopt(options)), sets, &given(path, "path")));
  });
}

hxr_status hxr_session_allocate(const hxr_session* session, const hxr_tensor* type,
                                hxr_result** result) {
  return produce(result, [&] {
    const Tensor wanted = Tensor::borrow(&given(type, "type"));
    const Tensor made = given(session, "session").session->allocate(wanted);
    return new hxr_result(session->registry, {{"", made}});
  });
}

hxr_status hxr_session_explain(const hxr_session* session, const hxr_tensor* const* inputs,
                               size_t num_inputs, char** report) {
  return produce(report, [&] { return describe(false, session, inputs, num_inputs); });
}

hxr_status hxr_session_predict(const hxr_session* session, const hxr_tensor* const* inputs,
                               size_t num_inputs, char** report) {
  return produce(report, [&] { return describe(true, session, inputs, num_inputs); });
}

hxr_status hxr_session_run(const hxr_session* session, const hxr_tensor* const* inputs,
                           size_t num_inputs, const hxr_run_options* options, hxr_result** result) {
  return produce(result, [&] {
    const ApiRun run(given(session, "session"), options);
    return run.result(*session,
                      session->session->run(list_of(inputs, num_inputs, "inputs"), run.request));
  });
}

hxr_status hxr_session_run_async(const hxr_session* session, const hxr_tensor* const* inputs,
                                 size_t num_inputs, const hxr_run_options* options,
                                 hxr_run_callback callback, void* context) {
  return guard([&] {
    ApiRun run(given(session, "session"), options);
    run.request.context.ticket.blocks = false;
    CheckedRun checked =
        session->session->check(list_of(inputs, num_inputs, "inputs"), run.request);
    run_and_call_back(std::make_unique<AsyncRun>(*session, std::move(run), std::move(checked)),
                      &given(callback, "callback"), context);
  });
}

hxr_status hxr_session_tune(const hxr_session* session, const hxr_tensor* const* inputs,
                            size_t num_inputs, const hxr_tune_options* options, char** report) {
  return produce(report, [&] {
    const Session& compiled = *given(session, "session").session;
    const hxr_tune_options plain = adopt(options);
    Tuning tuning(plain.progress, plain.context);
    compiled.tune(list_of(inputs, num_inputs, "inputs"), tuning,
                  CancellationToken(plain.cancelled, plain.context));
    return copy_out(tuning.report());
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
