// A plugin's side of the C boundary: the host's table, the error guard, threads and memory.
#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <new>
#include <utility>

#include "hexrun/plugin.h"
#include "hexrun/tensor.hpp"

namespace hexrun::sdk {

/// Set by `describe_plugin`. It is hidden, so that each plugin has its own.
[[gnu::visibility("hidden")]] inline const hxr_host* host = nullptr;

/// Turns a status from the host, or from another plugin, into an exception.
inline void check(hxr_status status) {
  if (status != HXR_OK) {
    throw Error(status, host->last_error());
  }
}

/// A host before ABI 1.2 takes only the message.
[[gnu::cold, gnu::noinline]] inline hxr_status report_failure(const Error& error,
                                                              const hxr_host* sink) noexcept {
  const hxr_error parts = error.to_abi();
  return HXR_HAS(hxr_host, sink, fail_with) ? sink->fail_with(&parts)
                                            : sink->fail(parts.status, parts.message);
}

/// Turns any exception into a status. Every function that the other side calls is wrapped in it.
template <class Action>
hxr_status guard(const Action& action, const hxr_host* sink = host) noexcept {
  try {
    action();
    return HXR_OK;
  } catch (const Error& error) {
    return report_failure(error, sink);
  } catch (const std::bad_alloc&) {
    return sink->fail(HXR_ERROR_MEMORY, "there is not enough memory");
  } catch (const std::length_error&) {
    return sink->fail(HXR_ERROR_MEMORY, "more memory is needed than the address space holds");
  } catch (const std::exception& error) {
    return sink->fail(HXR_ERROR_INTERNAL, error.what());
  } catch (...) {
    return sink->fail(HXR_ERROR_INTERNAL, "an exception of an unknown type");
  }
}

template <class... Parts>
void notice(const Parts&... parts) {
  host->notice(text(parts...).c_str());
}

/// While it lives, this thread's `stop_if_cancelled` and `parallel_for` heed the call, or none.
class Cancellable {
 public:
  explicit Cancellable(const hxr_call* call)
      : outer_(std::exchange(current,
                             call != nullptr && call->cancelled != nullptr ? call : nullptr)) {}
  ~Cancellable() { current = outer_; }
  Cancellable(const Cancellable&) = delete;
  Cancellable& operator=(const Cancellable&) = delete;

  [[gnu::visibility("hidden")]] static inline thread_local const hxr_call* current = nullptr;

 private:
  const hxr_call* outer_;
};

/// For a kernel's outer loop, where the work may be far larger than the tensors.
inline void stop_if_cancelled() {
  if (const hxr_call* call = Cancellable::current; call != nullptr && call->cancelled(call) != 0) {
    fail(HXR_ERROR_CANCELLED, "the work was cancelled");
  }
}

/// Calls `task(index, worker)` for each index below `count`. Once a task throws, or the run is
/// cancelled, this leaves the remaining tasks out, and throws.
template <class Task>
void parallel_for(int64_t count, const Task& task) {
  struct Loop {
    const Task& task;
    const hxr_call* call = Cancellable::current;
    std::atomic<bool> has_failed = false;
    std::exception_ptr first_failure;
  } loop{task};
  const hxr_task run = [](void* context, size_t index, size_t worker) noexcept {
    Loop& own = *static_cast<Loop*>(context);
    if (own.has_failed) {
      return;
    }
    try {
      const Cancellable on_this_thread_too(own.call);
      stop_if_cancelled();
      own.task(static_cast<int64_t>(index), worker);
    } catch (...) {
      if (!own.has_failed.exchange(true)) {
        own.first_failure = std::current_exception();
      }
    }
  };
  host->parallel_for(static_cast<size_t>(count), run, &loop);
  if (loop.has_failed) {
    std::rethrow_exception(loop.first_failure);
  }
}

struct HostDeleter {
  void operator()(void* memory) const { host->deallocate(memory); }
};

template <class T>
using HostMemory = std::unique_ptr<T, HostDeleter>;

/// Uninitialised, long-lived memory for `count` elements.
template <class T>
HostMemory<T> allocate(size_t count) {
  HostMemory<T> memory(static_cast<T*>(host->allocate(count * sizeof(T))));
  if (!memory) {
    throw std::bad_alloc();
  }
  return memory;
}

struct PluginContents {
  const char* name;
  const char* description;
  const char* version = nullptr;
  const hxr_format* format = nullptr;
  std::vector<const hxr_op_set*> op_sets;
  const hxr_backend* backend = nullptr;
  const hxr_proxy* proxy = nullptr;
};

/// The body of `hexrun_plugin`, for a plugin with at most one format and one backend. `describe`
/// returns its PluginContents, and is called once.
template <class Describe>
const hxr_plugin* describe_plugin(const hxr_host* table, const Describe& describe) noexcept {
  const hxr_plugin* result = nullptr;
  const auto build = [&] {
    [[maybe_unused]] static const hxr_host* const once = host = table;
    static const PluginContents contents = describe();
    static const hxr_plugin plugin{
        .struct_size = sizeof(hxr_plugin),
        .abi_major = HXR_ABI_MAJOR,
        .abi_minor = HXR_ABI_MINOR,
        .name = contents.name,
        .description = contents.description,
        .version = contents.version,
        .num_formats = contents.format != nullptr ? 1U : 0U,
        .formats = &contents.format,
        .num_op_sets = contents.op_sets.size(),
        .op_sets = contents.op_sets.data(),
        .num_backends = contents.backend != nullptr ? 1U : 0U,
        .backends = &contents.backend,
        .proxy = contents.proxy,
    };
    result = &plugin;
  };
  guard(build, table);
  return result;
}

}  // namespace hexrun::sdk
