// What the Python package needs from C++. Tensors cross by the buffer protocol, so that one build
// suits every NumPy, and settings and answers cross as JSON.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "async_run.hpp"
#include "interrupts.hpp"
#include "lib/deployment/deployment.hpp"
#include "lib/deployment/document.hpp"

namespace hexrun::python {
namespace {

namespace py = pybind11;
using deploy::DeployedModel;
using deploy::Deployment;
using deploy::Signature;

/// The `struct` module's codes, indexed by `hxr_dtype`. A bf16 shows as its bits.
constexpr std::string_view kFormats = "x?bhilBHILeHfd";

/// A C-contiguous array, its `hxr_dtype`, and its offsets. With no type, it stands for an optional
/// input that is left out.
using Feed = std::tuple<py::buffer, hxr_dtype, Lod>;

/// Keeps an array's memory in place while the GIL is released.
class Borrowed {
 public:
  explicit Borrowed(const Feed& feed)
      : buffer_(std::get<0>(feed).request()),
        dtype_(std::get<1>(feed)),
        lod_(pack_lod(std::get<2>(feed))) {
    require(PyBuffer_IsContiguous(buffer_.view(), 'C') != 0 &&
                (dtype_ == HXR_NO_DTYPE || std::cmp_equal(buffer_.itemsize, size_of(dtype_))),
            "an array must be C-contiguous, and of the type that is named");
  }

  TensorView view() const { return TensorView(dtype_, buffer_.shape, buffer_.ptr).with_lod(lod_); }

 private:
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

using NamedOutput = std::tuple<py::object, Output, Lod>;

std::vector<NamedOutput> outputs_of(const Result& result) {
  std::vector<NamedOutput> outputs;
  outputs.reserve(result.size());
  for (size_t i = 0; i < result.size(); ++i) {
    outputs.emplace_back(decoded(std::string(result[i].name)),
                         Output{result.size() > 1 ? result.select(i) : result},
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

deploy::DeploymentConfig checked_config(const Json& document) {
  return deploy::config_of(deploy::checked_document(document, std::filesystem::current_path()));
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
                                       const std::map<std::string, Feed>& outputs,
                                       int64_t priority) {
  const NamedArrays bound(outputs);
  return outputs_of(with_tensors(feeds, [&](const auto& tensors, const Cancelled& cancelled) {
    return runnable.run(
        tensors, {.cancelled = cancelled, .bound_outputs = bound.tensors(), .priority = priority});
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

void bind_model(py::module_& module) {
  py::class_<Output>(module, "Output", py::buffer_protocol()).def_buffer(&Output::describe);
  const auto load = [](const std::string& json) {
    return interruptibly([&](const Cancelled& cancelled) {
      const deploy::DeploymentConfig config =
          checked_config(deploy::single_model_document(deploy::parse_user_json(json)));
      return std::make_unique<DeployedModel>(Runtime(config.runtime), nullptr, config.models[0],
                                             cancelled);
    });
  };
  const auto run = [](const DeployedModel& model, const std::vector<Feed>& feeds,
                      const std::map<std::string, Feed>& outputs, int64_t priority) {
    return run_on_arrays(model.session(), feeds, outputs, priority);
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
      .def("predict", predict)
      .def("run", run)
      .def("stream", stream);
}

void bind_deployment(py::module_& module) {
  const auto load = [](const std::string& source, bool is_file) {
    return interruptibly([&](const Cancelled& cancelled) {
      const deploy::DeploymentConfig config = is_file
                                                  ? deploy::config_of(deploy::read_document(source))
                                                  : checked_config(deploy::parse_user_json(source));
      return std::make_unique<Deployment>(config, cancelled);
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
  module.def("devices", [] { return Runtime().report("devices"); });
  bind_stream(module);
  bind_model(module);
  bind_async_run(module);
  bind_deployment(module);
}

}  // namespace hexrun::python
