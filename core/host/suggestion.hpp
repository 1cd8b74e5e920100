// Help for a mistyped name.
#pragma once

#include <string>
#include <vector>

namespace hexrun::core {

/// "; did you mean 'NEAREST'?" if one of `names` is close to `typed`, and otherwise ".".
std::string suggestion(std::string_view typed, const std::vector<std::string>& names);

}  // namespace hexrun::core
