#include "host/boundary.hpp"

#include <utility>

#include "graph/graph.hpp"
#include "host/log.hpp"
#include "host/memory.hpp"
#include "host/stop.hpp"
#include "host/threads.hpp"

namespace hexrun::core {
namespace {

thread_local std::string last_error;

hxr_status record_failure(hxr_status status, const char* message) noexcept {
  try {
    last_error = or_empty(message);
  } catch (const std::bad_alloc&) {
    last_error.clear();
  }
  return status;
}

hxr_status load_constant(const hxr_value* value, const hxr_tensor** tensor) {
  return guard([&] { *tensor = new Tensor(Value::from(value).load()); });
}

void release_constant(const hxr_tensor* tensor) { delete static_cast<const Tensor*>(tensor); }

constexpr hxr_host kHost{
    .struct_size = sizeof(hxr_host),
    .abi_major = HXR_ABI_MAJOR,
    .abi_minor = HXR_ABI_MINOR,
    .fail = record_failure,
    .last_error = [] { return last_error.c_str(); },
    .notice = send_notice,
    .allocate = allocate_lasting,
    .deallocate = deallocate,
    .num_workers = num_workers,
    .parallel_for = parallel_for,
    .load_constant = load_constant,
    .release_constant = release_constant,
    .cancelled = []() -> int32_t { return Stop::current().is_due() ? 1 : 0; },
};

}  // namespace

const hxr_host& host_table() { return kHost; }

std::string take_error() {
  return last_error.empty() ? "the plugin gave no reason" : std::exchange(last_error, {});
}

void check(hxr_status status) {
  if (status != HXR_OK) {
    throw Error(status, take_error());
  }
}

}  // namespace hexrun::core
