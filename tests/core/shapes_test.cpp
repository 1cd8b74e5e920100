#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/test_model.hpp"

namespace hexrun::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Json = nlohmann::json;

const Floats kSix{1, 2, 3, 4, 5, 6};

/// Reshapes to [the first extent, -1, 2] between two nodes that compute.
TestModel regroup() {
  return TestModel()
      .input("x", Shape{-1, -1})
      .ints("first", {0})
      .ints("rest", {-1, 2})
      .node("Neg", {"x"}, "a")
      .node("Shape", {"a"}, "shape")
      .node("Gather", {"shape", "first"}, "rows")
      .node("Concat", {"rows", "rest"}, "target", {{"axis", {0}}})
      .node("Reshape", {"a", "target"}, "b")
      .node("Abs", {"b"}, "y")
      .output("y");
}

TEST(Shapes, ArithmeticOnThemNeverSplitsAPartition) {
  const Session session(regroup().load(), {.fallback = false, .fetches = {"target"}});
  EXPECT_EQ(Json::parse(session.explain())["partitions"].size(), 1);
  EXPECT_THAT(session.run({{HXR_F32, Shape{1, 6}, kSix.data()}})[0].tensor.copy_shape(),
              ElementsAre(1, 3, 2));
  const Result result = session.run({{HXR_F32, Shape{3, 2}, kSix.data()}});
  EXPECT_THAT(result[0].tensor.copy_shape(), ElementsAre(3, 1, 2));
  EXPECT_THAT(values_of<int64_t>(result, 1), ElementsAre(3, -1, 2));
}

TEST(Shapes, TheKnownPartOfAComputedTargetIsKnownAtLoad) {
  EXPECT_EQ(Json::parse(regroup().load().inspect())["outputs"][0]["shape"],
            Json::parse("[null, null, 2]"));
}

TEST(Shapes, AnErrorNamesTheNodeAndTheInputs) {
  const Session session(regroup().load());
  const Error error = error_from([&] { session.run({{HXR_F32, Shape{2, 3}, kSix.data()}}); });
  EXPECT_STREQ(error.what(),
               "node 'b' (Reshape): cannot reshape [2,3] to [2,-1,2]: the element count must not "
               "change (input 'x' is f32[2,3])");
}

TEST(Shapes, AFedTargetNeverMeetsAStaleInstance) {
  const Session session(TestModel()
                            .input("x", Shape{6})
                            .input("target", Shape{2}, HXR_I64)
                            .node("Reshape", {"x", "target"}, "a")
                            .node("Transpose", {"a"}, "y")
                            .output("y")
                            .load());
  const auto run = [&](const Shape& target) {
    return values_of(
        session.run({{HXR_F32, Shape{6}, kSix.data()}, {HXR_I64, Shape{2}, target.data()}}));
  };
  EXPECT_THAT(run({2, 3}), ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_THAT(run({3, 2}), ElementsAre(1, 3, 5, 2, 4, 6));
  EXPECT_THAT(run({2, 3}), ElementsAre(1, 4, 2, 5, 3, 6));
}

TEST(Shapes, AnOutputSizedByDataStartsANewStage) {
  const Session session(TestModel()
                            .input("x", Shape{3})
                            .node("NonZero", {"x"}, "where")
                            .node("Gather", {"x", "where"}, "kept")
                            .node("Neg", {"kept"}, "y")
                            .output("y")
                            .load(),
                        {.devices = "cpu,ref"});
  const auto run = [&](const Floats& x) {
    return values_of(session.run({{HXR_F32, Shape{3}, x.data()}}));
  };
  EXPECT_THAT(run({0, 2, 3}), ElementsAre(-2, -3));
  EXPECT_THAT(run({0, 0, 0}), ElementsAre());
  EXPECT_THAT(run({4, 0, 0}), ElementsAre(-4));
  EXPECT_EQ(Json::parse(session.explain())["partitions"].back()["stage"], 1);
}

TEST(Shapes, AnUnknownRankIsCompiledAtTheFirstRunOfEach) {
  const Session session(
      TestModel().input("x", std::nullopt).node("Transpose", {"x"}, "y").output("y").load());
  EXPECT_THAT(session.explain(), HasSubstr("placed at the first run"));
  EXPECT_THAT(values_of(session.run({{HXR_F32, Shape{6}, kSix.data()}})),
              ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_THAT(values_of(session.run({{HXR_F32, Shape{2, 3}, kSix.data()}})),
              ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_THAT(values_of(session.run({{HXR_F32, Shape{3, 2}, kSix.data()}})),
              ElementsAre(1, 3, 5, 2, 4, 6));
}

TEST(Shapes, FedAxesAreCompiledForEachValue) {
  const Session session(TestModel()
                            .input("x", Shape{2, 3})
                            .input("axes", Shape{1}, HXR_I64)
                            .node("Neg", {"x"}, "a")
                            .node("ReduceSum", {"a", "axes"}, "y")
                            .output("y")
                            .output("a")
                            .load());
  const auto sum_along = [&](int64_t axis) {
    return session.run({{HXR_F32, Shape{2, 3}, kSix.data()}, {HXR_I64, Shape{1}, &axis}});
  };
  EXPECT_THAT(values_of(sum_along(0)), ElementsAre(-5, -7, -9));
  EXPECT_THAT(values_of(sum_along(1)), ElementsAre(-6, -15));
  EXPECT_THAT(values_of(sum_along(1), 1), ElementsAre(-1, -2, -3, -4, -5, -6));
}

TEST(Shapes, TheCacheReusesInstancesAndIsBounded) {
  const Model model = TestModel()
                          .input("x", Shape{-1})
                          .node("probes.Instances", {"x"}, "y")
                          .output("y")
                          .load(runtime_with({"probes"}));
  const Session session(model, {.devices = "probe", .cached_shapes = 2});
  const auto made_and_alive = [&](int64_t length) {
    return values_of<int64_t>(session.run({{HXR_F32, Shape{length}, kSix.data()}}));
  };
  const int64_t made = made_and_alive(1)[0];
  EXPECT_THAT(made_and_alive(2), ElementsAre(made + 1, 2));
  EXPECT_THAT(made_and_alive(1), ElementsAre(made + 1, 2));
  EXPECT_THAT(made_and_alive(3),
              ElementsAre(made + 2, 2));  // Pushes out 2, which was used longest ago.
  EXPECT_THAT(made_and_alive(1), ElementsAre(made + 2, 2));
  EXPECT_THAT(made_and_alive(2), ElementsAre(made + 3, 2));
}

TEST(Folding, ALongChainOfLargeConstantsLeavesOneNode) {
  TestModel model;
  model.input("x", Shape{1}).floats("c0", {5000}, Floats(5000, 0)).floats("one", {}, {1});
  for (int i = 0; i < 300; ++i) {
    model.node("Add", {text("c", i), "one"}, text("c", i + 1));
  }
  const Session session(model.node("Mul", {"x", "c300"}, "y").output("y").load());
  EXPECT_EQ(Json::parse(session.explain())["nodes"].size(), 1);
  EXPECT_EQ(values_of(session.run({{HXR_F32, Shape{1}, &kSix[1]}})), Floats(5000, 600));
}

}  // namespace
}  // namespace hexrun::testing
