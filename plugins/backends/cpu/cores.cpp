#include "cpu/cores.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace hexrun::cpu {

int64_t cache_kilobytes() {
  constexpr int64_t kUsual = 512;
  const int64_t reported = sysconf(_SC_LEVEL2_CACHE_SIZE) >> 10;
  return reported > 0 ? reported : kUsual;
}

// The others wait for a slow core's last task. With this many, that takes at most half as long as a
// fast core takes for a whole share.
int64_t least_tasks(const std::filesystem::path& folder) {
  constexpr int64_t kMost = 16;
  int64_t slowest = INT64_MAX;
  int64_t fastest = 0;
  for (int core = 0;; ++core) {
    int64_t capacity = 0;
    std::ifstream(folder / ("cpu" + std::to_string(core)) / "cpu_capacity") >> capacity;
    if (capacity <= 0) {
      return slowest >= fastest ? 1 : std::min(2 * ((fastest + slowest - 1) / slowest), kMost);
    }
    slowest = std::min(slowest, capacity);
    fastest = std::max(fastest, capacity);
  }
}

}  // namespace hexrun::cpu
