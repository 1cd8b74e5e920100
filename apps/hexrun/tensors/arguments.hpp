// The arguments of the form [NAME=]X, which give a tensor for an input or an output.
#pragma once

#include <optional>

#include "hexrun/hexrun.hpp"
#include "tensors/picture.hpp"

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

/// Reads a literal or a file, whose kind its contents show. `type` is what a picture must suit.
Array load_tensor(const std::string& source, const Runtime& runtime, const TensorView& type,
                  const PictureOptions& picture);

}  // namespace hexrun::cli
