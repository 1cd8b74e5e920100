// What the Python package needs from C++. Tensors cross by the buffer protocol, so that one build
// suits every NumPy, and settings and answers cross as JSON.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "async_run.hpp"
#include "dlpack.hpp"
#include "interrupts.hpp"
#include "lib/deployment/deployment.hpp"
#include "lib/deployment/document.hpp"
#include "lib/io/files.hpp"
#include "lib/text/parsing.hpp"

namespace hexrun::python {
namespace {

namespace py = pybind11;
using deploy::DeployedModel;
using deploy::Deployment;
using deploy::Signature;

/// The `struct` module's codes, indexed by `hxr_dtype`. A bf16 shows as its bits.
constexpr std::string_view kFormats = "x?bhilBHILeHfd";

/// An output that has stayed on its device.
struct Kept {
  TensorView view() const { return result[0].tensor; }

  Result result;  ///< It holds this output alone.
};

/// A C-contiguous array or a `Kept`, its `hxr_dtype`, and its offsets. With no type, it stands for
/// an optional input that is left out.
using Feed = std::tuple<py::object, hxr_dtype, Lod>;

/// Keeps an array's memory in place while the GIL is released.
class Borrowed {
 public:
  explicit Borrowed(const Feed& feed)
      : dtype_(std::get<1>(feed)), lod_(pack_lod(std::get<2>(feed))) {
    const py::object& given = std::get<0>(feed);
    if (PyObject_CheckBuffer(given.ptr()) == 0) {
      kept_ = given.cast<Kept>();
      return;
    }
    buffer_ = py::reinterpret_borrow<py::buffer>(given).request();
    require(PyBuffer_IsContiguous(buffer_.view(), 'C') != 0 &&
                (dtype_ == HXR_NO_DTYPE || std::cmp_equal(buffer_.itemsize, size_of(dtype_))),
            "an array must be C-contiguous, and of the type that is named");
  }

  TensorView view() const {
    return (kept_ ? kept_->view() : TensorView(dtype_, buffer_.shape, buffer_.ptr)).with_lod(lod_);
  }

 private:
  std::optional<Kept> kept_;
  py::buffer_info buffer_;
  hxr_dtype dtype_;
  Shape lod_;
};

std::vector<TensorView> views_of(const std::vector<Borrowed>& borrowed) {
  std::vector<TensorView> tensors(borrowed.size());
  std::ranges::transform(borrowed, tensors.begin(), &Borrowed::view);
  return tensors;
}

template <class Work>
auto with_tensors(const std::vector<Feed>& feeds, const Work& work) {
  const std::vector<Borrowed> borrowed(feeds.begin(), feeds.end());
  const std::vector<TensorView> tensors = views_of(borrowed);
  return interruptibly([&](const Cancelled& cancelled) { return work(tensors, cancelled); });
}

struct Output {
  py::buffer_info describe() const {
    static char nothing;  // A buffer's address cannot be null, even if it is empty.
    const TensorView tensor = result[0].tensor;
    const auto item = static_cast<py::ssize_t>(size_of(tensor.dtype));
    Shape strides(tensor.rank, item);
    for (int32_t axis = tensor.rank - 1; axis > 0; --axis) {
      strides[axis - 1] = strides[axis] * tensor.dims[axis];
    }
    return {tensor.data != nullptr ? tensor.data : &nothing,
            item,
            std::string(1, kFormats[tensor.dtype]),
            tensor.rank,
            tensor.copy_shape(),
            strides};
  }

  Result result;  ///< It holds this output alone, so that keeping it keeps no other.
};

/// A model's names need not be UTF-8, and a message may quote them.
py::object decoded(const std::string& bytes) {
  return py::reinterpret_steal<py::object>(
      PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "replace"));
}

using NamedOutput = std::tuple<py::object, std::variant<Output, Kept>, Lod>;

std::vector<NamedOutput> outputs_of(const Result& result) {
  std::vector<NamedOutput> outputs;
  outputs.reserve(result.size());
  for (size_t i = 0; i < result.size(); ++i) {
    using Either = std::variant<Output, Kept>;
    const Result one = result.size() > 1 ? result.select(i) : result;
    outputs.emplace_back(decoded(std::string(result[i].name)),
                         one[0].tensor.buffer != nullptr ? Either(Kept{one}) : Either(Output{one}),
                         unpack_lod(result[i].tensor.packed_lod()));
  }
  return outputs;
}

std::string describe(const DeployedModel& model) {
  const auto rows = [](const std::vector<Signature>& signatures) {
    Json list = Json::array();
    for (const Signature& one : signatures) {
      list.push_back(Json::array({one.name, one.dtype, one.shape ? Json(*one.shape) : Json()}));
    }
    return list;
  };
  return dump_line({{"name", model.name()},
                    {"inputs", rows(model.inputs())},
                    {"optional_inputs", rows(model.optional_inputs())},
                    {"outputs", rows(model.outputs())}});
}

/// The folders of the plugins that are Python packages. Call it with the GIL.
std::vector<std::string> packaged_plugins() {
  return py::module_::import("hexrun.plugins").attr("folders")().cast<std::vector<std::string>>();
}

deploy::DeploymentConfig config_with(const std::vector<std::string>& plugins,
                                     const Json& document) {
  deploy::DeploymentConfig config = deploy::config_of(document);
  std::ranges::copy(plugins, std::back_inserter(config.runtime.plugin_folders));
  return config;
}

Json checked(const Json& document) {
  return deploy::checked_document(document, std::filesystem::current_path());
}

/// `keys` are those of `hexrun.Session`.
deploy::DeploymentConfig model_config(const std::vector<std::string>& plugins,
                                      const std::string& keys) {
  return config_with(plugins,
                     checked(deploy::single_model_document(deploy::parse_user_json(keys))));
}

/// Arrays by name, such as the memory that outputs are bound to.
class NamedArrays {
 public:
  explicit NamedArrays(const std::map<std::string, Feed>& feeds)
      : borrowed_(feeds.begin(), feeds.end()) {}

  NamedTensors tensors() const {
    NamedTensors views;
    for (const auto& [name, array] : borrowed_) {
      views.emplace(name, array.view());
    }
    return views;
  }

 private:
  std::map<std::string, Borrowed> borrowed_;
};

/// Runs a session or a stream.
template <class Runnable>
std::vector<NamedOutput> run_on_arrays(Runnable& runnable, const std::vector<Feed>& feeds,
                                       const std::map<std::string, Feed>& outputs, int64_t priority,
                                       bool keeps) {
  const NamedArrays bound(outputs);
  return outputs_of(with_tensors(feeds, [&](const auto& tensors, const Cancelled& cancelled) {
    return runnable.run(tensors, {.keep_on_device = keeps,
                                  .cancelled = cancelled,
                                  .bound_outputs = bound.tensors(),
                                  .priority = priority});
  }));
}

struct AsyncRunOnArrays {
  AsyncRunOnArrays(const DeployedModel& model, const std::vector<Feed>& feeds,
                   const std::map<std::string, Feed>& outputs, int64_t priority,
                   std::shared_ptr<Inbox> inbox, uint64_t number)
      : inputs(feeds.begin(), feeds.end()),
        bound(outputs),
        run(model.session(), views_of(inputs),
            {.bound_outputs = bound.tensors(), .priority = priority}, std::move(inbox), number) {}

  std::vector<Borrowed> inputs;
  NamedArrays bound;
  AsyncRun run;
};

void bind_async_run(py::module_& module) {
  py::class_<Inbox, std::shared_ptr<Inbox>>(module, "Inbox")
      .def(py::init())
      .def("descriptor", &Inbox::descriptor)
      .def("take", &Inbox::take);
  py::class_<AsyncRunOnArrays>(module, "AsyncRun")
      .def(
          py::init<const DeployedModel&, const std::vector<Feed>&,
                   const std::map<std::string, Feed>&, int64_t, std::shared_ptr<Inbox>, uint64_t>())
      .def("cancel", [](AsyncRunOnArrays& self) { self.run.cancel(); })
      .def("outputs", [](AsyncRunOnArrays& self) { return outputs_of(self.run.result()); });
}

void bind_stream(py::module_& module) {
  const auto input_names = [](const Stream& stream) {
    py::list names;
    for (const Port& port : stream.inputs()) {
      names.append(decoded(std::string(port.name)));
    }
    return names;
  };
  const auto set_states = [](Stream& stream, const std::map<std::string, Feed>& states) {
    stream.set_states(NamedArrays(states).tensors());
  };
  py::class_<Stream>(module, "Stream")
      .def("input_names", input_names)
      .def("run", run_on_arrays<Stream>)
      .def("length", &Stream::length)
      .def("cut", &Stream::cut)
      .def("reset", &Stream::reset)
      .def("copy", &Stream::copy)
      .def("states", [](const Stream& stream) { return outputs_of(stream.states()); })
      .def("set_states", set_states);
}

void bind_kept(py::module_& module) {
  const auto read = [](const Kept& kept, const py::buffer& target) {
    const py::buffer_info memory = target.request(/*writable=*/true);
    const hxr_buffer* buffer = kept.view().buffer;
    require(std::cmp_equal(memory.size * memory.itemsize, buffer->bytes),
            "the array has another size");
    const GilRelease released;
    detail::check(buffer->read(buffer, memory.ptr));
  };
  py::class_<Kept>(module, "Kept")
      .def("device", [](const Kept& kept) { return decoded(kept.view().buffer->device); })
      .def("dtype", [](const Kept& kept) { return kept.view().dtype; })
      .def("shape", [](const Kept& kept) { return kept.view().copy_shape(); })
      .def("read", read)
      .def("dlpack_device", [](const Kept& kept) { return dlpack::device_of(*kept.view().buffer); })
      .def("dlpack", [](const Kept& kept) { return dlpack::lend(kept.result); });
}

std::string compile_package(const std::string& keys, const std::string& output) {
  return interruptibly([&, plugins = packaged_plugins()](const Cancelled& cancelled) {
    const deploy::DeploymentConfig config = model_config(plugins, keys);
    const deploy::ModelConfig& only = config.models[0];
    const Model model(Runtime(config.runtime), only.path, only.loading);
    for (const Json& file : Json::parse(model.inspect()).at("files").get<Json::array_t>()) {
      usage_if(is_same_file(file.get<std::string>(), output), "'", output,
               "' is a file of the model");
    }
    SessionOptions options = only.session_options();
    options.cancelled = cancelled;
    return deploy::compile_at_shapes(model, options, only.warm_up, output);
  });
}

void bind_model(py::module_& module) {
  py::class_<Output>(module, "Output", py::buffer_protocol()).def_buffer(&Output::describe);
  const auto load = [](const std::string& json) {
    return interruptibly([&, plugins = packaged_plugins()](const Cancelled& cancelled) {
      const deploy::DeploymentConfig config = model_config(plugins, json);
      return std::make_unique<DeployedModel>(Runtime(config.runtime), nullptr, config.models[0],
                                             cancelled);
    });
  };
  const auto run = [](const DeployedModel& model, const std::vector<Feed>& feeds,
                      const std::map<std::string, Feed>& outputs, int64_t priority, bool keeps) {
    return run_on_arrays(model.session(), feeds, outputs, priority, keeps);
  };
  const auto allocate = [](const DeployedModel& model, hxr_dtype dtype, const Shape& shape) {
    return Output{model.session().allocate({dtype, shape})};
  };
  const auto predict = [](const DeployedModel& model, const std::vector<Feed>& feeds) {
    return with_tensors(feeds, [&](const auto& tensors, const Cancelled& /*cancelled*/) {
      return model.session().predict(tensors);
    });
  };
  const auto stream = [](const DeployedModel& model, const States& states) {
    return model.session().stream(states);
  };
  py::class_<DeployedModel>(module, "DeployedModel")
      .def(py::init(load))
      .def("describe", describe)
      .def("explain", [](const DeployedModel& model) { return model.session().explain(); })
      .def("allocate", allocate)
      .def("predict", predict)
      .def("run", run)
      .def("stream", stream);
}

void bind_deployment(py::module_& module) {
  const auto load = [](const std::string& source, bool is_file) {
    return interruptibly([&, plugins = packaged_plugins()](const Cancelled& cancelled) {
      const Json document =
          is_file ? deploy::read_document(source) : checked(deploy::parse_user_json(source));
      return std::make_unique<Deployment>(config_with(plugins, document), cancelled);
    });
  };
  const auto decode = [](const Deployment& deployment, std::string_view file) {
    return interruptibly(
        [&](const Cancelled& cancelled) { return Output{deployment.decode(file, cancelled)}; });
  };
  const auto run = [](const Deployment& deployment, const Feed& pixels) {
    return with_tensors({pixels}, [&](const auto& one, const Cancelled& cancelled) {
      return dump_line(deployment.run(one[0], cancelled));
    });
  };
  const auto run_on_tensors = [](const Deployment& deployment, const std::vector<Feed>& feeds) {
    return with_tensors(feeds, [&](const auto& all, const Cancelled& cancelled) {
      return dump_line(deployment.run_on_tensors(all, cancelled));
    });
  };
  const auto draw = [](const Deployment& deployment, const Feed& pixels) {
    return py::bytes(with_tensors({pixels}, [&](const auto& one, const Cancelled& cancelled) {
      return deployment.draw(one[0], deployment.run(one[0], cancelled), cancelled);
    }));
  };
  py::class_<Deployment>(module, "Deployment")
      .def(py::init(load))
      .def("models", &Deployment::models, py::return_value_policy::reference_internal)
      .def("decode", decode)
      .def("run", run)
      .def("run_on_tensors", run_on_tensors)
      .def("draw", draw);
}

void translate(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(std::move(thrown));
  } catch (const Error& error) {
    const ErrorFields fields = error.fields();
    py::dict known;
    for (const auto& [name, value] : {std::pair("reason", fields.reason),
                                      {"file", fields.file},
                                      {"input", fields.input},
                                      {"device", fields.device},
                                      {"node", fields.node},
                                      {"op", fields.op}}) {
      if (!value.empty()) {
        known[name] = decoded(value);
      }
    }
    const py::object kind = py::module_::import("hexrun.errors").attr("kind_of")(error.status());
    PyErr_SetObject(kind.ptr(), kind(decoded(error.what()), **known).ptr());
  }
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  py::register_local_exception_translator(translate);
  GilRelease::prepare_for_exit();
  module.attr("version") = hxr_version();
  module.attr("formats") = kFormats;
  module.def("devices",
             [] { return Runtime({.plugin_folders = packaged_plugins()}).report("devices"); });
  module.def("compile", compile_package);
  bind_kept(module);
  bind_stream(module);
  bind_model(module);
  bind_async_run(module);
  bind_deployment(module);
}

}  // namespace hexrun::python
