#include "base/boundary.hpp"

#include <utility>

namespace hexrun::core {
namespace {

thread_local RecordedFailure recorded;

}  // namespace

hxr_status record_failure(const hxr_error* error) noexcept {
  const hxr_error given = adopt(error);
  try {
    recorded.error = Error(given);
    recorded.abi = recorded.error->to_abi();
  } catch (const std::bad_alloc&) {
    recorded = {};
  }
  return given.status;
}

hxr_status record_message(hxr_status status, const char* message) noexcept {
  const hxr_error error{sizeof error, status, message, message};
  return record_failure(&error);
}

const hxr_error* last_failure() noexcept { return &recorded.abi; }

RecordedFailure take_recorded_failure(hxr_status status) noexcept {
  RecordedFailure taken = std::exchange(recorded, {});
  taken.abi.status = status;
  return taken;
}

Error take_failure(hxr_status status) {
  const std::optional<Error> taken = std::exchange(recorded, {}).error;
  if (!taken || *taken->what() == '\0') {
    return {status, "the plugin gave no reason"};
  }
  return {status, taken->what(), taken->fields()};
}

}  // namespace hexrun::core
