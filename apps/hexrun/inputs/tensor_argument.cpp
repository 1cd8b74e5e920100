#include "inputs/tensor_argument.hpp"

#include "inputs/tensor_proto.hpp"
#include "lib/io/files.hpp"
#include "lib/io/picture_signature.hpp"
#include "lib/processing/picture_decoder.hpp"
#include "lib/processing/preprocessor.hpp"
#include "lib/tensors/npy.hpp"
#include "text/console.hpp"

namespace hexrun::cli {
namespace {

bool path_exists(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

deploy::ProcessingRuntime processing_within(const SessionOptions& limits) {
  static const deploy::ProcessingRuntime loaded;
  deploy::ProcessingRuntime processing = loaded;
  processing.options.threads = limits.threads;
  processing.options.memory_limit = limits.memory_limit;
  processing.options.timeout_ms = limits.timeout_ms;
  return processing;
}

}  // namespace

NamedArgument split_name(const std::string& argument, const std::vector<Port>& ports) {
  std::optional<std::string> name;
  for (const Port& port : ports) {
    if (argument.starts_with(text(port.name, "=")) && (!name || name->size() < port.name.size())) {
      name = port.name;
    }
  }
  if (!name && !path_exists(argument) && argument.find('=') != std::string::npos) {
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
      fail(HXR_ERROR_MEMORY, "the file has ", size, " bytes, and the memory limit is ",
           memory_limit);
    }
    return is_picture(start) || is_npy(start);
  });
}

bool holds_pixels(const Array& array) {
  return array.dtype == HXR_U8 && array.shape.size() == 3 && array.shape[2] == 3;
}

TensorArgument::TensorArgument(const std::string& argument, const Runtime& runtime,
                               const SessionOptions& limits) {
  if (is_literal(argument) && !path_exists(argument)) {
    array = in_context([&] { return parse_literal(argument); }, "the literal '", argument, "'");
    return;
  }
  try {
    std::string file =
        argument.ends_with(".pb") ? read_file(argument) : read_input(argument, limits.memory_limit);
    require(!file.empty(), "the file is empty");
    is_picture = hexrun::is_picture(file);
    if (is_picture) {
      array = Array(deploy::PictureDecoder(processing.emplace(processing_within(limits)))
                        .decode(file)[0]
                        .tensor);
    } else if (is_npy(file)) {
      array = parse_npy(file);
    } else {
      require(argument.ends_with(".pb"),
              "the file is not a .npy file, an ONNX .pb file or a picture");
      array = parse_tensor_proto(runtime, std::move(file));
    }
  } catch (const Error& error) {
    const bool is_limit =
        error.status() == HXR_ERROR_MEMORY || error.status() == HXR_ERROR_CANCELLED;
    fail(is_limit ? error.status() : HXR_ERROR_INVALID, "cannot read '", argument,
         "': ", error.what());
  }
}

std::map<size_t, Array> TensorArgument::preprocess(const Json& before,
                                                   const std::vector<Port>& ports) const {
  const deploy::Preprocessor preprocessor(*processing, before, ports);
  const deploy::Preprocessed prepared = preprocessor.run(array.view());
  std::map<size_t, Array> arrays;
  for (const size_t index : preprocessor.input_indices()) {
    arrays.emplace(index, prepared.inputs[index]);
  }
  return arrays;
}

Array convert_f64_to_f32(Array array, hxr_dtype wanted, const std::string& name) {
  if (array.dtype != HXR_F64 || wanted != HXR_F32) {
    return array;
  }
  notice(text("'", name, "' holds f64, which is converted to the model's f32"));
  return from_doubles(HXR_F32, array.shape, array.view().elements<const double>());
}

}  // namespace hexrun::cli
