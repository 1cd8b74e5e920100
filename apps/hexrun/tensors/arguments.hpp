// The arguments of the form [NAME=]X, which give a tensor for an input or an output.
#pragma once

#include <optional>

#include "deploy/steps.hpp"
#include "hexrun/hexrun.hpp"
#include "tensors/array.hpp"
#include "text/json.hpp"

namespace hexrun::cli {

struct NamedArgument {
  std::optional<std::string> name;
  std::string value;
};

/// Names and paths may both hold '=', so a name among `ports` wins, and then a file that exists.
NamedArgument split_name(const std::string& argument, const std::vector<Port>& ports);

/// Splits each, and puts those with names first, so that the others can take the ports that are
/// left.
std::vector<NamedArgument> named_first(const std::vector<std::string>& arguments,
                                       const std::vector<Port>& ports);

/// All of a picture or a .npy file. Of any other, such as a video, only enough to refuse it by.
/// A picture's file must fit `memory_limit`, unless that is 0: some videos start as a JPEG does.
std::string read_input(const std::filesystem::path& path, size_t memory_limit = 0);

/// Whether it is u8[height, width, 3], which a deployment that has `before` takes as a picture.
bool holds_pixels(const Array& array);

/// A literal or a file, whose kind its contents show.
struct Source {
  /// A picture is decoded and prepared within the threads, the memory and the time of `limits`.
  Source(const std::string& argument, const Runtime& runtime, const SessionOptions& limits = {});

  /// What a picture gives to some of the ports, by their places.
  std::map<size_t, Array> prepared(const Json& before, const std::vector<Port>& ports) const;

  Array array;  ///< For a picture, its pixels.
  bool is_picture = false;
  std::optional<deploy::Vision> vision;  ///< For a picture.
};

/// NumPy makes f64 by default, so that is converted for an f32 input, with a notice.
Array narrowed(Array array, hxr_dtype wanted, const std::string& name);

}  // namespace hexrun::cli
