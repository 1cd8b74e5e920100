#include "loader/host_table.hpp"

#include "base/boundary.hpp"
#include "base/log.hpp"
#include "base/memory.hpp"
#include "base/thread_context.hpp"
#include "base/threads.hpp"
#include "ir/graph.hpp"

namespace hexrun::core {
namespace {

hxr_status load_constant(const hxr_value* value, const hxr_tensor** tensor) {
  return guard([&] { *tensor = new Tensor(Value::from(value).load()); });
}

hxr_status scan_constant(const hxr_value* value, hxr_piece_visitor visit, void* context) {
  return guard([&] {
    Value::from(value).loadable().scan([&](size_t offset, std::span<const std::byte> piece) {
      return visit(context, offset, piece.data(), piece.size()) != 0;
    });
  });
}

void release_constant(const hxr_tensor* tensor) { delete static_cast<const Tensor*>(tensor); }

int32_t is_thread_cancelled() { return this_thread_context().cancellation.is_cancelled() ? 1 : 0; }

constexpr hxr_host kHost{
    .struct_size = sizeof(hxr_host),
    .abi_major = HXR_ABI_MAJOR,
    .abi_minor = HXR_ABI_MINOR,
    .fail = record_message,
    .last_error = [] { return last_failure()->message; },
    .notice = send_notice,
    .allocate = allocate_lasting,
    .deallocate = deallocate,
    .num_workers = num_workers,
    .parallel_for = parallel_for,
    .load_constant = load_constant,
    .release_constant = release_constant,
    .cancelled = is_thread_cancelled,
    .fail_with = record_failure,
    .scan_constant = scan_constant,
};

}  // namespace

const hxr_host& host_table() { return kHost; }

}  // namespace hexrun::core
