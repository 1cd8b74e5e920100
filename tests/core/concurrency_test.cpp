#include <gmock/gmock.h>

#include "support/test_model.hpp"

namespace hexrun::testing {
namespace {

/// Each of the two kernels waits inside its partition until the other has started.
void expect_branches_to_meet(const std::string& plugin, uint32_t threads) {
  const Model model = TestModel()
                          .input("x", Shape{2})
                          .node("probes.Meet", {"x"}, "left")
                          .node("probes.Greet", {"x"}, "right")
                          .node("Add", {"left", "right"}, "y")
                          .output("y")
                          .load(runtime_with({plugin}));
  const Session session(model, {.devices = "probe,cpu,ref", .threads = threads});
  const Floats x{1, 2};
  for (int run = 0; run < 20; ++run) {
    ASSERT_THAT(values_of(session.run({{HXR_F32, Shape{2}, x.data()}})),
                ::testing::ElementsAre(2, 4));
  }
}

TEST(Concurrency, IndependentPartitionsRunAtTheSameTime) { expect_branches_to_meet("probes", 2); }

TEST(Concurrency, TheOnlyWorkerGoesOnWhileAnAcceleratorIsAwaited) {
  expect_branches_to_meet("probes-waiting", 1);
}

TEST(Concurrency, RequestsOverlapOnAnAcceleratorWithOneWorker) {
  const Model model = TestModel()
                          .input("x", Shape{2})
                          .node("probes.Meet", {"x"}, "y")
                          .output("y")
                          .load(runtime_with({"probes-waiting"}));
  const Session session(model, {.devices = "probe", .threads = 1});
  const Floats x{1, 2};
  const Shape shape{2};
  for (int run = 0; run < 20; ++run) {
    std::future<Result> other = session.run_async({{HXR_F32, shape, x.data()}});
    ASSERT_EQ(values_of(session.run({{HXR_F32, shape, x.data()}})), x);
    ASSERT_EQ(values_of(other.get()), x);
  }
}

/// Has shape arithmetic, and a node on `ref` between two partitions on the CPU.
TestModel network() {
  return TestModel()
      .input("x", Shape{-1, 3, -1, -1})
      .floats("w1", {20, 3, 3, 3}, random_floats(540, 1))
      .floats("w2", {20, 20, 3, 3}, random_floats(3600, 2))
      .ints("first", {0})
      .ints("rest", {-1})
      .node("Conv", {"x", "w1"}, "a", {{"pads", {1, 1, 1, 1}}})
      .node("Floor", {"a"}, "b")
      .node("Conv", {"b", "w2"}, "c", {{"pads", {1, 1, 1, 1}}})
      .node("Add", {"c", "a"}, "d")
      .node("Shape", {"d"}, "shape")
      .node("Gather", {"shape", "first"}, "batch")
      .node("Concat", {"batch", "rest"}, "target", {{"axis", {0}}})
      .node("Reshape", {"d", "target"}, "y")
      .output("y");
}

class SharedSession : public ::testing::TestWithParam<uint32_t> {};

TEST_P(SharedSession, EightThreadsWithChangingShapesGetTheSingleThreadResults) {
  const Model model = network().load();
  const Floats pixels = random_floats(10'000, 3);
  std::vector<Shape> shapes;
  std::vector<Floats> expected;
  const Session alone(model, {.devices = "cpu,ref", .threads = 1});
  for (int64_t i = 0; i < 13; ++i) {
    shapes.push_back({1 + i % 2, 3, 4 + 2 * i, 30 - i});
    expected.push_back(values_of(alone.run({{HXR_F32, shapes.back(), pixels.data()}})));
  }

  // The cache is smaller than the number of shapes, so instances come and go all the time.
  const Session shared(model, {.devices = "cpu,ref", .threads = GetParam(), .cached_shapes = 3});
  const auto client = [&](size_t id) {
    int wrong = 0;
    for (size_t run = 0; run < 60; ++run) {
      const size_t i = (id + run * (id + 1)) % shapes.size();
      wrong += values_of(shared.run({{HXR_F32, shapes[i], pixels.data()}})) == expected[i] ? 0 : 1;
    }
    return wrong;
  };
  std::vector<std::future<int>> clients;
  for (size_t id = 0; id < 8; ++id) {
    clients.push_back(std::async(std::launch::async, client, id));
  }
  for (std::future<int>& wrong : clients) {
    EXPECT_EQ(wrong.get(), 0);
  }
}

INSTANTIATE_TEST_SUITE_P(Threads, SharedSession, ::testing::Values(1, 2, 8));

}  // namespace
}  // namespace hexrun::testing
