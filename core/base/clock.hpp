// The one clock by which the core times things.
#pragma once

#include <chrono>

namespace hexrun::core {

using Clock = std::chrono::steady_clock;
using TimePoint = Clock::time_point;

inline double seconds_in(std::chrono::duration<double> time) { return time.count(); }

}  // namespace hexrun::core
