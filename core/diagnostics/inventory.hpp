// Describes what discovery found.
#pragma once

#include "loader/registry.hpp"

namespace hexrun::core {

/// `topic` is "plugins", "devices" or "ops".
std::string inventory(const Registry& registry, std::string_view topic);

}  // namespace hexrun::core
