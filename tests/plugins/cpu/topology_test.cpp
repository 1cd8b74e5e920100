#include "cpu/device/topology.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

namespace hexrun::cpu {
namespace {

int64_t tasks_for(const std::vector<int64_t>& capacities) {
  return min_tasks_per_thread(capacities);
}

TEST(Topology, WorkIsCutFinerTheMoreTheCoresDiffer) {
  EXPECT_EQ(tasks_for({}), 1);
  EXPECT_EQ(tasks_for({1024, 1024}), 1);
  EXPECT_EQ(tasks_for({1024, 1024, 600, 600}), 2 * 2);
  EXPECT_EQ(tasks_for({414, 414, 1024, 1024}), 2 * 3);
  EXPECT_EQ(tasks_for({1, 1024}), 16);
}

TEST(Topology, TheCacheIsTheOneThatTheCLibraryReports) {
  const int64_t reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
  if (reported <= 0) {
    GTEST_SKIP() << "the C library does not know this CPU's caches";
  }
  if (min_tasks_per_thread(core_capacities()) > 1) {
    GTEST_SKIP() << "this CPU's cores differ, and the two answers may be for different ones";
  }
  EXPECT_EQ(l2_cache_bytes(), reported);
}

}  // namespace
}  // namespace hexrun::cpu
