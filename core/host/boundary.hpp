// The host's side of the C boundary: its table, statuses, and structs of other ABI versions.
#pragma once

#include <algorithm>
#include <cstring>

#include "hexrun/sdk/host.hpp"

namespace hexrun::core {

const hxr_host& host_table();

/// Throws if a plugin's function failed, with the message that it left.
void check(hxr_status status);

/// Takes this thread's last message, so that it cannot be mistaken for a later failure's.
std::string take_error();

template <class Action>
hxr_status guard(const Action& action) noexcept {
  return sdk::guard(action, &host_table());
}

/// Copies the part of a struct that both sides know, and zeroes the rest. Null gives all zeros.
template <class Struct>
Struct adopt(const Struct* foreign) {
  Struct known{};
  if (foreign != nullptr) {
    std::memcpy(&known, foreign, std::min<size_t>(foreign->struct_size, sizeof known));
  }
  known.struct_size = sizeof known;
  return known;
}

/// The same for a list, whose pointer may be null only if it is empty.
template <class Struct>
std::vector<Struct> adopt_all(const Struct* const* list, size_t count) {
  require(list != nullptr || count == 0, "a list of ", count, " entries is null");
  std::vector<Struct> known(count);
  std::transform(list, list + count, known.begin(), adopt<Struct>);
  return known;
}

inline std::string_view or_empty(const char* string) { return string != nullptr ? string : ""; }

}  // namespace hexrun::core
