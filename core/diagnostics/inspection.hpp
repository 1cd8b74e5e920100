// Describes a model without opening any device.
#pragma once

#include "loader/model.hpp"

namespace hexrun::core {

/// `types` is empty, or has an entry for each input, which replaces its shape if it has a type.
std::string inspect(const Model& model, const Tensors& types);

}  // namespace hexrun::core
