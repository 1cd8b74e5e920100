// How a GEMM is cut into tasks.
#include "cpu/gemm/blocking.hpp"

#include <gmock/gmock.h>

namespace hexrun::cpu {
namespace {

constexpr int64_t kL2Bytes = 512 << 10;
constexpr GemmKernel kSixBySixteen{.weight_type = HXR_F32, .mr = 6, .nr = 16, .kr = 1};

std::vector<GemmTask> tasks_of(int64_t m, int64_t n, int64_t k, int64_t threads, int64_t groups = 1,
                               const GemmKernel& kernel = kSixBySixteen) {
  const int64_t input_bytes = m * k * static_cast<int64_t>(size_of(kernel.weight_type));
  const GemmBlocking blocking(kernel, {m, n, k, groups, input_bytes}, kL2Bytes, threads);
  std::vector<GemmTask> tasks;
  for (int64_t index = 0; index < blocking.num_tasks(); ++index) {
    tasks.push_back(blocking.task(index));
  }
  return tasks;
}

void expect_exact_cover(int64_t m, int64_t n, int64_t k, int64_t threads) {
  constexpr int64_t kGroups = 2;
  std::vector<int> counts(kGroups * m * n);
  for (const GemmTask& task : tasks_of(m, n, k, threads, kGroups)) {
    ASSERT_GT(task.rows.size() * task.columns.size(), 0);
    ASSERT_EQ(task.columns.begin % kSixBySixteen.nr, 0);
    for (int64_t row = task.rows.begin; row < task.rows.end; ++row) {
      for (int64_t column = task.columns.begin; column < task.columns.end; ++column) {
        ++counts.at((task.group * m + row) * n + column);
      }
    }
  }
  EXPECT_EQ(std::ranges::count(counts, 1), std::ssize(counts)) << m << " x " << n << " x " << k;
}

TEST(GemmBlocking, TasksCoverEachResultOnce) {
  for (const int64_t m : {1, 5, 6, 7, 197}) {
    for (const int64_t n : {1, 16, 17, 300}) {
      for (const int64_t k : {0, 64, 9000}) {
        expect_exact_cover(m, n, k, 1);
        expect_exact_cover(m, n, k, 3);
      }
    }
  }
}

TEST(GemmBlocking, ABlockOfWeightsTakesAQuarterOfTheCache) {
  // 512 KB / 4 holds 1024 x 32 floats, or 1024 x 128 bytes.
  for (const GemmTask& task : tasks_of(128, 4096, 1024, 1)) {
    EXPECT_EQ(task.columns.size(), 32);
  }
  constexpr GemmKernel kInt8{.weight_type = HXR_I8, .mr = 6, .nr = 16, .kr = 4};
  for (const GemmTask& task : tasks_of(128, 4096, 1024, 1, 1, kInt8)) {
    EXPECT_EQ(task.columns.size(), 128);
  }
}

TEST(GemmBlocking, LargeWeightsAreReadOnce) {
  // A is 512 KB and B is 16 MB, so each task has all the rows and its own columns.
  for (const GemmTask& task : tasks_of(128, 4096, 1024, 2)) {
    EXPECT_EQ(task.rows.size(), 128);
  }
}

TEST(GemmBlocking, ALargeInputIsOutermostAndItsBlockTakesASixthOfTheCache) {
  // A is 12 MB and B is 256 KB, which is two blocks.
  const std::vector<GemmTask> tasks = tasks_of(12000, 256, 256, 1);
  EXPECT_EQ(tasks[0].rows.end, tasks[1].rows.end);
  EXPECT_EQ(tasks[1].columns.begin, 128);
  EXPECT_EQ(tasks[2].rows.begin, tasks[0].rows.end);
  EXPECT_NEAR(tasks[0].rows.size(), kL2Bytes / 6.0 / (256 * 4), kSixBySixteen.mr);
}

TEST(GemmBlocking, ThreadsGetSixteenTasksEachUnlessTheWorkIsSmall) {
  EXPECT_EQ(tasks_of(12000, 64, 64, 1).size(), 1);
  EXPECT_EQ(tasks_of(12000, 64, 64, 4).size(), 4 * 16);
  EXPECT_EQ(tasks_of(48, 64, 64, 4).size(), 1);
}

}  // namespace
}  // namespace hexrun::cpu
