// Looks up a name that a user has typed, and helps if it is mistyped.
#pragma once

#include "internal/suggestion.hpp"

namespace hexrun {

/// The `name` member of each item.
template <class Items>
std::vector<std::string> names_of(const Items& items) {
  std::vector<std::string> names;
  for (const auto& item : items) {
    names.emplace_back(item.name);
  }
  return names;
}

/// "PROBLEM 'x'; did you mean 'y'? The choices: y, z.", where `problem` is such as "the model has
/// no output".
inline std::string unknown_name(std::string_view problem, std::string_view name,
                                const std::vector<std::string>& names) {
  return text(problem, " '", name, "'", suggestion(name, names),
              names.empty() ? "" : text(" The choices: ", join(names), "."));
}

/// Returns the index of `name`, or throws `status` with the message of `unknown_name`.
inline size_t find_name(std::string_view name, const std::vector<std::string>& names,
                        hxr_status status, std::string_view problem) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    fail(status, unknown_name(problem, name, names));
  }
  return found - names.begin();
}

}  // namespace hexrun
