#include "cpu/cores.hpp"

#include <gtest/gtest.h>

#include <fstream>

namespace hexrun::cpu {
namespace {

int64_t tasks_for(std::initializer_list<int> capacities) {
  const auto folder =
      std::filesystem::path(::testing::TempDir()) / ("cores-" + std::to_string(getpid()));
  int core = 0;
  for (const int capacity : capacities) {
    const auto own = folder / ("cpu" + std::to_string(core++));
    std::filesystem::create_directories(own);
    std::ofstream(own / "cpu_capacity") << capacity << "\n";
  }
  const int64_t tasks = least_tasks(folder);
  std::filesystem::remove_all(folder);
  return tasks;
}

TEST(Cores, WorkIsCutFinerTheMoreTheyDiffer) {
  EXPECT_EQ(tasks_for({}), 1);
  EXPECT_EQ(tasks_for({1024, 1024}), 1);
  EXPECT_EQ(tasks_for({1024, 1024, 600, 600}), 2 * 2);
  EXPECT_EQ(tasks_for({414, 414, 1024, 1024}), 2 * 3);
  EXPECT_EQ(tasks_for({1, 1024}), 16);
}

}  // namespace
}  // namespace hexrun::cpu
