// What the system says of this machine's cores, for cutting work to suit them.
#pragma once

#include <cstdint>
#include <filesystem>

namespace hexrun::cpu {

/// Of one core's second-level cache. Most ARM systems do not say, and then it is a usual size.
int64_t cache_kilobytes();

/// For `Machine::least_tasks`. `folder` has a `cpuN/cpu_capacity` for each core, as Linux's sysfs
/// has where cores may differ.
int64_t least_tasks(const std::filesystem::path& folder);

}  // namespace hexrun::cpu
