// The arguments of the form [NAME=]X, which give a tensor for an input or an output.
#pragma once

#include <optional>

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

/// A literal or a file, whose kind its contents show.
struct Source {
  Source(const std::string& argument, const Runtime& runtime);

  /// What a picture gives to some of the ports, by their places.
  std::map<size_t, Array> prepared(const Json& before, const std::vector<Port>& ports) const;

  Array array;  ///< For a picture, its pixels.
  bool is_picture = false;
};

/// NumPy makes f64 by default, so that is converted for an f32 input, with a notice.
Array narrowed(Array array, hxr_dtype wanted, const std::string& name);

}  // namespace hexrun::cli
