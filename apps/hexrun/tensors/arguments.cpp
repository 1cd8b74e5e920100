#include "tensors/arguments.hpp"

#include "deploy/preparation.hpp"
#include "deploy/schema.hpp"
#include "onnx_writer.hpp"
#include "picture_signature.hpp"
#include "tensors/npy.hpp"
#include "text/display.hpp"
#include "text/files.hpp"

namespace hexrun::cli {
namespace {

bool exists(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

deploy::Vision vision_within(const SessionOptions& limits) {
  static const deploy::Vision loaded;
  deploy::Vision vision = loaded;
  vision.options.threads = limits.threads;
  vision.options.memory_limit = limits.memory_limit;
  vision.options.timeout_ms = limits.timeout_ms;
  return vision;
}

/// The ONNX plugin already reads every form of tensor.
Array parse_tensor_proto(const Runtime& runtime, std::string file) {
  const std::string bytes = model_of_saved_tensor(std::move(file));
  const Model model(runtime, std::as_bytes(std::span(bytes)));
  return Array(Session(model, {.devices = ""}).run({})[0].tensor);
}

}  // namespace

NamedArgument split_name(const std::string& argument, const std::vector<Port>& ports) {
  std::optional<std::string> name;
  for (const Port& port : ports) {
    if (argument.starts_with(text(port.name, "=")) && (!name || name->size() < port.name.size())) {
      name = port.name;
    }
  }
  if (!name && !exists(argument) && argument.find('=') != std::string::npos) {
    name = argument.substr(0, argument.find('='));
  }
  return {name, name ? argument.substr(name->size() + 1) : argument};
}

std::vector<NamedArgument> named_first(const std::vector<std::string>& arguments,
                                       const std::vector<Port>& ports) {
  std::vector<NamedArgument> split(arguments.size());
  std::ranges::transform(arguments, split.begin(),
                         [&](const std::string& one) { return split_name(one, ports); });
  std::ranges::stable_partition(split,
                                [](const NamedArgument& one) { return one.name.has_value(); });
  return split;
}

std::string read_input(const std::filesystem::path& path, size_t memory_limit) {
  static_assert(kPictureSignatureBytes <= kFileStartBytes);
  return read_file(path, [&](std::string_view start) {
    std::error_code unknown;
    const uintmax_t size = std::filesystem::file_size(path, unknown);
    if (is_picture(start) && !unknown && memory_limit > 0 && size > memory_limit) {
      fail(HXR_ERROR_MEMORY, "it has ", size, " bytes, and the memory limit is ", memory_limit);
    }
    return is_picture(start) || is_npy(start);
  });
}

bool holds_pixels(const Array& array) {
  return array.dtype == HXR_U8 && array.shape.size() == 3 && array.shape[2] == 3;
}

Source::Source(const std::string& argument, const Runtime& runtime, const SessionOptions& limits) {
  if (is_literal(argument) && !exists(argument)) {
    array = in_context([&] { return parse_literal(argument); }, "the literal '", argument, "'");
    return;
  }
  try {
    std::string file =
        argument.ends_with(".pb") ? read_file(argument) : read_input(argument, limits.memory_limit);
    require(!file.empty(), "it is empty");
    is_picture = hexrun::is_picture(file);
    if (is_picture) {
      array = Array(deploy::Decoder(vision.emplace(vision_within(limits)))(file)[0].tensor);
    } else if (is_npy(file)) {
      array = parse_npy(file);
    } else {
      require(argument.ends_with(".pb"), "it is not a .npy file, an ONNX .pb file or a picture");
      array = parse_tensor_proto(runtime, std::move(file));
    }
  } catch (const Error& error) {
    const bool is_limit =
        error.status() == HXR_ERROR_MEMORY || error.status() == HXR_ERROR_CANCELLED;
    fail(is_limit ? error.status() : HXR_ERROR_INVALID, "cannot read '", argument,
         "': ", error.what());
  }
}

std::map<size_t, Array> Source::prepared(const Json& before, const std::vector<Port>& ports) const {
  const deploy::Preparation prepare(*vision, deploy::completed(before, "", "/definitions/before"),
                                    ports);
  const Result result = prepare(array.view());
  std::map<size_t, Array> arrays;
  for (const size_t place : prepare.places()) {
    arrays.emplace(place, result[arrays.size()].tensor);
  }
  return arrays;
}

Array narrowed(Array array, hxr_dtype wanted, const std::string& name) {
  if (array.dtype != HXR_F64 || wanted != HXR_F32) {
    return array;
  }
  notice(text("'", name, "' holds f64, which is converted to the model's f32"));
  return from_doubles(HXR_F32, array.shape, array.view().elements<const double>());
}

}  // namespace hexrun::cli
