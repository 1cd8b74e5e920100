#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <latch>

#include "base/boundary.hpp"
#include "base/memory.hpp"
#include "base/threads.hpp"
#include "loader/host_table.hpp"
#include "os/cpu_quota.hpp"

namespace hexrun::core {
namespace {

class CpuQuota : public ::testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root); }

  void write(const std::string& name, const std::string& contents) const {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << contents;
  }

  const std::filesystem::path root = text(::testing::TempDir(), "/hexrun-quota-", getpid());
};

TEST_F(CpuQuota, IsTheTightestOfTheAncestorsRoundedUp) {
  write("proc/self/cgroup", "0::/pods/one\n");
  EXPECT_EQ(cpu_quota(root), std::nullopt);
  write("sys/fs/cgroup/pods/one/cpu.max", "max 100000\n");
  EXPECT_EQ(cpu_quota(root), std::nullopt);
  write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  write("sys/fs/cgroup/pods/cpu.max", "250000 100000\n");
  EXPECT_EQ(cpu_quota(root), 3);
}

TEST_F(CpuQuota, ReadsVersionOneWhereOnlyTheContainersGroupIsMounted) {
  write("proc/self/cgroup", "5:memory:/docker/a\n4:cpu,cpuacct:/docker/a\n");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cpu_quota(root), std::nullopt);
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(cpu_quota(root), 1);
}

TEST(ParallelFor, VisitsEachIndexOnceAndNeverSharesAWorker) {
  struct Record {
    std::array<std::atomic<int>, 1000> visits{};
    std::array<std::atomic<bool>, 3> busy{};
    std::atomic<int> clashes = 0;
  } record;
  const hxr_task task = [](void* context, size_t index, size_t worker) {
    auto& seen = *static_cast<Record*>(context);
    seen.clashes += seen.busy.at(worker).exchange(true) ? 1 : 0;
    ++seen.visits.at(index);
    seen.busy.at(worker) = false;
  };
  ThreadArena(3).execute([&] {
    EXPECT_EQ(num_workers(), 3);
    parallel_for(record.visits.size(), task, &record);
  });
  EXPECT_EQ(std::count(record.visits.begin(), record.visits.end(), 1), 1000);
  EXPECT_EQ(record.clashes, 0);
}

/// The SDK's loop, as a plugin calls it.
class PluginLoop : public ::testing::Test {
 protected:
  void SetUp() override { sdk::host = &host_table(); }

  /// The status of a loop of two tasks, which run at once.
  template <class Task>
  static hxr_status on_two_threads(const hxr_call* call, const Task& task) {
    hxr_status status = HXR_OK;
    std::latch both(2);
    ThreadArena(2).execute([&] {
      const sdk::Cancellable cancellable(call);
      status = guard([&] {
        sdk::parallel_for(2, [&](int64_t index, size_t) {
          both.arrive_and_wait();
          task(index);
        });
      });
    });
    return status;
  }
};

TEST_F(PluginLoop, PassesOnWhatAnotherThreadsTaskThrows) {
  const auto task = [](int64_t index) { require(index == 0, "task ", index, " objects"); };
  EXPECT_NE(on_two_threads(nullptr, task), HXR_OK);
  EXPECT_EQ(std::string(last_failure()->message), "task 1 objects");
}

TEST_F(PluginLoop, LetsAnotherThreadsTaskSeeACancellation) {
  static std::atomic<bool> is_cancelled;
  is_cancelled = false;
  const hxr_call call{.cancelled = [](const hxr_call*) -> int32_t { return is_cancelled; }};
  const auto task = [](int64_t index) {
    if (index == 1) {
      is_cancelled = true;
      sdk::stop_if_cancelled();
    }
  };
  EXPECT_EQ(on_two_threads(&call, task), HXR_ERROR_CANCELLED);
}

TEST_F(PluginLoop, LeavesOutTheTasksAfterAFailure) {
  int started = 0;
  const auto task = [&](int64_t, size_t) {
    ++started;
    throw std::bad_alloc();
  };
  ThreadArena(1).execute([&] { EXPECT_THROW(sdk::parallel_for(10, task), std::bad_alloc); });
  EXPECT_EQ(started, 1);
}

// The first task ends only when all the others have, which an even split would never allow.
TEST(ThreadArena, AFastWorkerTakesOverASlowOnesShare) {
  static constexpr size_t kTasks = 20;
  std::latch others(kTasks - 1);
  const hxr_task task = [](void* context, size_t index, size_t /*worker*/) {
    auto& left = *static_cast<std::latch*>(context);
    index == 0 ? left.wait() : left.count_down();
  };
  ThreadArena(2).execute([&] { parallel_for(kTasks, task, &others); });
  EXPECT_TRUE(others.try_wait());
}

TEST(Memory, ALargeBlockIsUsedAgainIfItFits) {
  constexpr size_t kBytes = size_t{3} << 20;
  void* first = allocate(kBytes);
  std::memset(first, 7, kBytes);
  deallocate(first);
  auto* again = static_cast<char*>(allocate(kBytes - 5));
  EXPECT_EQ(again[kBytes / 2], 7);  // A new mapping would hold zeros.
  deallocate(again);
  auto* larger = static_cast<char*>(allocate(2 * kBytes));
  EXPECT_EQ(larger[kBytes / 2], 0);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(larger) % 64, 0);
  deallocate(larger);
  EXPECT_EQ(allocate(SIZE_MAX), nullptr);
}

TEST(Adopt, ZeroesWhatAnOlderStructLacksAndIgnoresWhatANewerAdds) {
  struct Newer {
    hxr_device_info known;
    uint64_t added;
  } newer{{offsetof(hxr_device_info, description), 1, "name", "beyond its end", "too"}, 7};
  EXPECT_STREQ(adopt(&newer.known).name, "name");
  EXPECT_EQ(adopt(&newer.known).description, nullptr);
  newer.known.struct_size = sizeof newer;
  EXPECT_STREQ(adopt(&newer.known).unavailable, "too");
  EXPECT_EQ(adopt(&newer.known).struct_size, sizeof(hxr_device_info));
}

}  // namespace
}  // namespace hexrun::core
