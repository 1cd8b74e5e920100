// Divides a range of items into tasks for the host's threads.
#pragma once

#include "hexrun/base/window.hpp"
#include "hexrun/sdk/host.hpp"

namespace hexrun::cpu {

using base::divide_up;
using base::Range;

/// A memory-bound task of this many elements takes a few microseconds, and stays in the
/// second-level cache.
inline constexpr int64_t kTaskElements = 16384;

inline int64_t num_threads() { return static_cast<int64_t>(sdk::host->num_workers()); }

constexpr int64_t round_up(int64_t count, int64_t multiple) {
  return divide_up(count, multiple) * multiple;
}

/// Returns part number `part` of `count` items that are cut into `parts` nearly equal parts.
inline Range part_of(int64_t count, int64_t part, int64_t parts) {
  return {part * count / parts, (part + 1) * count / parts};
}

/// Calls `visit(items, thread)` on the host's threads. Each call has at least one item, and
/// otherwise at most `max_items`.
template <class Visit>
void parallel_for_ranges(int64_t count, int64_t max_items, const Visit& visit) {
  const int64_t tasks = divide_up(count, std::max<int64_t>(max_items, 1));
  sdk::parallel_for(
      tasks, [&](int64_t task, size_t thread) { visit(part_of(count, task, tasks), thread); });
}

}  // namespace hexrun::cpu
