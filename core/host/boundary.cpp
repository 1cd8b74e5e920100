#include "host/boundary.hpp"

#include <optional>
#include <utility>

#include "graph/graph.hpp"
#include "host/log.hpp"
#include "host/memory.hpp"
#include "host/stop.hpp"
#include "host/threads.hpp"

namespace hexrun::core {
namespace {

/// This thread's last failure. It is kept without an allocation that could throw.
thread_local std::optional<Error> last_failure;

hxr_status record_failure(const hxr_error* foreign) noexcept {
  const hxr_error error = adopt(foreign);
  try {
    last_failure = Error(error);
  } catch (const std::bad_alloc&) {
    last_failure.reset();
  }
  return error.status;
}

hxr_status record_message(hxr_status status, const char* message) noexcept {
  const hxr_error error{sizeof error, status, message, message};
  return record_failure(&error);
}

hxr_status load_constant(const hxr_value* value, const hxr_tensor** tensor) {
  return guard([&] { *tensor = new Tensor(Value::from(value).load()); });
}

void release_constant(const hxr_tensor* tensor) { delete static_cast<const Tensor*>(tensor); }

constexpr hxr_host kHost{
    .struct_size = sizeof(hxr_host),
    .abi_major = HXR_ABI_MAJOR,
    .abi_minor = HXR_ABI_MINOR,
    .fail = record_message,
    .last_error = [] { return last_failure ? last_failure->what() : ""; },
    .notice = send_notice,
    .allocate = allocate_lasting,
    .deallocate = deallocate,
    .num_workers = num_workers,
    .parallel_for = parallel_for,
    .load_constant = load_constant,
    .release_constant = release_constant,
    .cancelled = []() -> int32_t { return Stop::current().is_due() ? 1 : 0; },
    .fail_with = record_failure,
};

}  // namespace

const hxr_host& host_table() { return kHost; }

std::string take_error() {
  const std::optional<Error> taken = std::exchange(last_failure, {});
  return taken ? taken->what() : "the plugin gave no reason";
}

void check(hxr_status status) {
  if (status != HXR_OK) {
    throw Error(status, take_error());
  }
}

}  // namespace hexrun::core
