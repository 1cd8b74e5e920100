// The arguments of the form [NAME=]X, which give a tensor for an input or an output.
#pragma once

#include <optional>

#include "hexrun/hexrun.hpp"
#include "lib/processing/processing_graph.hpp"
#include "lib/tensors/array.hpp"
#include "lib/text/json.hpp"

namespace hexrun::cli {

struct NamedArgument {
  std::optional<std::string> name;
  std::string value;
};

/// Names and paths may both hold '=', so a name among `ports` wins, and then a file that exists.
NamedArgument split_name(const std::string& argument, const std::vector<Port>& ports);

/// Splits each argument, and puts those with names first, so that the others can take the ports
/// that are left.
std::vector<NamedArgument> named_first(const std::vector<std::string>& arguments,
                                       const std::vector<Port>& ports);

/// Reads all of a picture or a .npy file, but of any other, such as a video, only enough to refuse
/// it. A picture's file must fit `memory_limit`, unless that is 0: some videos start as a JPEG
/// does.
std::string read_input(const std::filesystem::path& path, size_t memory_limit = 0);

/// Whether the array is u8[height, width, 3], which a deployment that has `before` takes as a
/// picture.
bool holds_pixels(const Array& array);

/// The X of an argument: a literal, or a file whose contents show its kind.
struct TensorArgument {
  /// A picture is decoded and preprocess within the threads, the memory and the time of `limits`.
  TensorArgument(const std::string& argument, const Runtime& runtime,
                 const SessionOptions& limits = {});

  /// Pre-processes a picture, and returns what it gives to some of the ports, by their indices.
  std::map<size_t, Array> preprocess(const Json& before, const std::vector<Port>& ports) const;

  Array array;  ///< For a picture, this holds the pixels.
  bool is_picture = false;
  std::optional<deploy::ProcessingRuntime> processing;  ///< Only a picture has one.
};

/// NumPy makes f64 by default, so that is converted for an f32 input, with a notice.
Array convert_f64_to_f32(Array array, hxr_dtype wanted, const std::string& name);

}  // namespace hexrun::cli
