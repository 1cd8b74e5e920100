// Lets a deadline or a cancellation end a long task, at almost no cost to a short one.
#pragma once

#include <cstdint>

namespace hexrun::cpu {

/// The slowest kernel does this many operations in about a millisecond.
inline constexpr int64_t kOperationsBetweenPolls = 1 << 22;

/// Counts the operations that this thread has just done. After each `kOperationsBetweenPolls` of
/// them, it throws if the run should stop.
void poll_cancellation(int64_t operations);

}  // namespace hexrun::cpu
