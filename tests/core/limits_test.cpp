// Deadlines, cancellation and failed allocations: each ends one call, and the session goes on.
#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>

#include "support/heap.hpp"
#include "support/test_model.hpp"

namespace hexrun::testing {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;

/// Squares a matrix of ones with the fed side, so each element of the result is that side.
TestModel squaring() {
  return TestModel()
      .input("sides", Shape{2}, HXR_I64)
      .floats("one", {1}, {1})
      .node("Expand", {"one", "sides"}, "ones")
      .node("MatMul", {"ones", "ones"}, "y")
      .output("y");
}

Floats square(const Session& session, int64_t side, const RunOptions& options = {}) {
  return values_of(session.run({{HXR_I64, Shape{2}, Shape{side, side}.data()}}, options));
}

class OnEachCpuDevice : public ::testing::TestWithParam<const char*> {};

// A run polls a few times before its kernels, so the fiftieth poll is within one, which is then
// named.
TEST_P(OnEachCpuDevice, CancellingEndsAKernelThatHasBegun) {
  const Session session(squaring().load(), {.devices = GetParam(), .threads = 2});
  std::atomic<int> polls = 0;
  const RunOptions stopping{.cancelled = [&] { return ++polls >= 50; }};
  const Error error = error_from([&] { square(session, 2048, stopping); });
  EXPECT_EQ(error.status(), HXR_ERROR_CANCELLED);
  EXPECT_THAT(error.what(), ::testing::ContainsRegex("(node|step) '.+': the work was cancelled"));
  EXPECT_THAT(square(session, 3), Each(3));
}

// The product has 7e10 multiply-adds.
TEST_P(OnEachCpuDevice, ARunEndsAtItsDeadline) {
  const Session session(squaring().load(), {.devices = GetParam(), .threads = 1, .timeout_ms = 20});
  const Error error = error_from([&] { square(session, 4096); });
  EXPECT_EQ(error.status(), HXR_ERROR_CANCELLED);
  EXPECT_THAT(error.what(), HasSubstr("(the time limit is 20 ms)"));
}

TEST_P(OnEachCpuDevice, ATensorBeyondTheMemoryLimitFailsOnlyItsRun) {
  const Session session(squaring().load(), {.devices = GetParam(), .memory_limit = 1'000'000});
  const Error error = error_from([&] { square(session, 501); });
  EXPECT_EQ(error.status(), HXR_ERROR_MEMORY);
  EXPECT_THAT(error.what(), HasSubstr("f32[501,501] (the memory limit is 1000000 bytes)"));
  EXPECT_THAT(square(session, 30), Each(30));
}

INSTANTIATE_TEST_SUITE_P(Limits, OnEachCpuDevice, ::testing::Values("cpu", "ref"));

// The toy sleeps for a second, and never looks at the deadline.
TEST(Limits, ARunThatFinishesLateFails) {
  setenv("FAULT", "slow", 1);
  const TestModel model = TestModel().input("x", Shape{1}).node("Neg", {"x"}, "y").output("y");
  const Session session(model.load(runtime_with({"faulty"})),
                        {.devices = "toy", .timeout_ms = 300});
  const Floats x{1};
  const Error error = error_from([&] { session.run({{HXR_F32, Shape{1}, x.data()}}); });
  EXPECT_EQ(error.status(), HXR_ERROR_CANCELLED);
}

TEST(Limits, AModelWhoseFileHasChangedMakesNoSession) {
  const std::string path = text(::testing::TempDir(), "/changed-", getpid(), ".onnx");
  const std::string bytes = TestModel().floats("y", {2048}, Floats(2048, 1)).output("y").bytes();
  std::ofstream(path) << bytes;
  const Model model(Runtime(), path);
  std::ofstream(path) << "";
  EXPECT_THAT(error_from([&] { const Session session(model); }).what(),
              HasSubstr("has been written to since the model was loaded"));
  std::filesystem::remove(path);
}

TEST(Limits, CancellingEndsTheFoldingOfConstants) {
  const Model model = TestModel()
                          .ints("sides", {1024, 1024})
                          .floats("one", {1}, {1})
                          .node("Expand", {"one", "sides"}, "ones")
                          .node("MatMul", {"ones", "ones"}, "y")
                          .output("y")
                          .load();
  std::atomic<int> polls = 0;
  const SessionOptions stopping{.cancelled = [&] { return ++polls >= 50; }};
  EXPECT_EQ(error_from([&] { const Session session(model, stopping); }).status(),
            HXR_ERROR_CANCELLED);
}

/// Fails each allocation of `action` in turn, and calls `after` after each. Returns how many.
int fail_each_allocation(const std::function<void()>& action, const std::function<void()>& after) {
  for (int successes = 0;; ++successes) {
    hxr_status status = HXR_ERROR_MEMORY;
    {
      const HeapFault fault(successes);
      try {
        action();
      } catch (const Error& error) {
        status = error.status();
      } catch (const std::bad_alloc&) {
        status = HXR_ERROR_MEMORY;  // In the C++ wrapper, or in the test.
      }
      if (!HeapFault::has_struck()) {
        return successes;
      }
    }
    EXPECT_EQ(status, HXR_ERROR_MEMORY) << successes << ": " << hxr_last_error();
    after();
  }
}

/// Gives 2 |x| + floor(x), through a convolution, two devices, and a stage that data sizes.
TestModel mixed() {
  return TestModel()
      .input("x", Shape{1, 1, 1, -1})
      .floats("two", {1, 1, 1, 1}, {2})
      .node("Abs", {"x"}, "size")
      .node("Conv", {"size", "two"}, "twice")
      .node("probes.Copy", {"x"}, "copy")
      .node("Floor", {"copy"}, "whole")
      .node("Add", {"twice", "whole"}, "y")
      .node("NonZero", {"y"}, "places")
      .node("Neg", {"places"}, "z")
      .output("y")
      .output("z");
}

void expect_right(const Session& session, int64_t length) {
  const Floats x(length, -1.5);
  EXPECT_EQ(values_of(session.run({{HXR_F32, Shape{1, 1, 1, length}, x.data()}})),
            Floats(length, 2 * 1.5 - 2));
}

TEST(Limits, ASessionSurvivesEachFailedAllocationOfARun) {
  const Model model = mixed().load(runtime_with({"probes-waiting"}));
  for (const uint32_t threads : {1, 2}) {
    const Session session(model,
                          {.devices = "probe,cpu,ref", .threads = threads, .cached_shapes = 1});
    const Floats x(8);
    const Shape shape{1, 1, 1, 8};
    EXPECT_GT(fail_each_allocation(
                  [&] {
                    session.run({{HXR_F32, shape, x.data()}});
                  },
                  [&] { expect_right(session, 3); }),
              50);
  }
}

TEST(Limits, AModelSurvivesEachFailedAllocationOfItsFirstRun) {
  const Model model = mixed().load(runtime_with({"probes-waiting"}));
  const SessionOptions options{.devices = "probe,cpu,ref", .threads = 2};
  const Floats x(8);
  const Shape shape{1, 1, 1, 8};
  hxr_set_notice_sink([](void*, const char*) {}, nullptr);
  expect_right(Session(model, options), 3);  // oneTBB's own start does not survive a failure.
  EXPECT_GT(fail_each_allocation(
                [&] {
                  Session(model, options).run({{HXR_F32, shape, x.data()}});
                },
                [] {}),
            500);
  expect_right(Session(model, options), 3);
}

TEST(Limits, ARuntimeSurvivesEachFailedAllocationOfALoad) {
  const Runtime runtime = runtime_with({"probes-waiting"});
  const std::string file = mixed().bytes();
  EXPECT_GT(fail_each_allocation([&] { Model(runtime, std::as_bytes(std::span(file))); }, [] {}),
            50);
  expect_right(Session(mixed().load(runtime), {.devices = "probe,cpu,ref"}), 3);
}

}  // namespace
}  // namespace hexrun::testing
