#include "tensors/arguments.hpp"

#include "tensors/npy.hpp"
#include "tensors/tensor_proto.hpp"
#include "text/files.hpp"

namespace hexrun::cli {
namespace {

bool exists(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

Array load_file(const std::string& path, const Runtime& runtime, const TensorView& type,
                const PictureOptions& picture) {
  std::string file = read_file(path);
  require(!file.empty(), "it is empty");
  if (is_npy(file)) {
    return parse_npy(file);
  }
  if (is_picture(file)) {
    return picture_tensor(decode_picture(file), type, picture);
  }
  require(path.ends_with(".pb"), "it is not a .npy file, an ONNX .pb file, a PNG or a JPEG");
  return parse_tensor_proto(runtime, std::move(file));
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

Array load_tensor(const std::string& source, const Runtime& runtime, const TensorView& type,
                  const PictureOptions& picture) {
  if (is_literal(source) && !exists(source)) {
    return in_context([&] { return parse_literal(source); }, "the literal '", source, "'");
  }
  try {
    return load_file(source, runtime, type, picture);
  } catch (const Error& error) {
    fail(HXR_ERROR_INVALID, "cannot read '", source, "': ", error.what());
  }
}

}  // namespace hexrun::cli
