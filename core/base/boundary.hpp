// The host's side of the C boundary: statuses to and from exceptions, and structs of other ABI
// versions.
#pragma once

#include <algorithm>
#include <cstring>
#include <optional>

#include "hexrun/sdk/host.hpp"

namespace hexrun::core {

/// `hxr_host.fail_with` and `hxr_host.fail`. Each thread keeps its last failure.
hxr_status record_failure(const hxr_error* error) noexcept;
hxr_status record_message(hxr_status status, const char* message) noexcept;

/// Valid until this thread's next failure. Its message is empty if there is none.
const hxr_error* last_failure() noexcept;

/// Takes this thread's last failure, so that it cannot be mistaken for the cause of a later one.
Error take_failure(hxr_status status);

struct RecordedFailure {
  std::optional<Error> error;
  hxr_error abi{sizeof(hxr_error), HXR_OK, "", ""};  ///< Borrows from `error`, and from any copy.
};

/// The same, for a caller that needs it to outlast this thread's next failure.
RecordedFailure take_recorded_failure(hxr_status status) noexcept;

/// Throws if a plugin's function failed, with the message and the fields that it left.
inline void check(hxr_status status) {
  if (status != HXR_OK) {
    throw take_failure(status);
  }
}

/// Turns any exception into a status, for a function that plugins or applications call.
template <class Action>
hxr_status guard(const Action& action) noexcept {
  static constexpr hxr_host kRecorder{
      .struct_size = sizeof(hxr_host), .fail = record_message, .fail_with = record_failure};
  return sdk::guard(action, &kRecorder);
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
