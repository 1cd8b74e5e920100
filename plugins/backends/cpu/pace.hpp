// Lets a deadline or a cancellation end a long task, at almost no cost to a short one.
#pragma once

#include <cstdint>

namespace hexrun::cpu {

/// About a millisecond of the slowest kernel's operations.
inline constexpr int64_t kPaceOperations = 1 << 22;

/// Adds to the operations that this thread has done. After each `kPaceOperations` of them, it
/// throws if the run should stop.
void pace(int64_t operations);

}  // namespace hexrun::cpu
