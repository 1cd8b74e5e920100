// Shapes as --shape takes them.
#pragma once

#include "hexrun/tensor.hpp"

namespace hexrun::cli {

/// The shapes of "1x3x48x64..2000", in order. An empty text is a scalar's shape.
std::vector<Shape> parse_shapes(std::string_view given);

}  // namespace hexrun::cli
