// Finds a program's weights: in one combined file, or in a file for each.
#pragma once

#include "program.hpp"

namespace hexrun::paddle {

/// Another file of the model's folder, if there is one. The source must have a path.
std::optional<std::string_view> sibling(const hxr_source& source, const std::string& name);

/// Whether the bytes start as a tensor record does, or else as Python's pickles do.
bool looks_like_weights(std::string_view bytes);
bool looks_like_checkpoint(std::string_view bytes);

struct WeightFile {
  std::string name;
  std::string_view bytes;
};

/// With no `combined` file, each weight is in the file of its name.
void read_weights(Program& program, const std::optional<WeightFile>& combined,
                  const hxr_source& source);

}  // namespace hexrun::paddle
