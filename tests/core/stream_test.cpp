#include <gmock/gmock.h>

#include "hexrun/graph_builder.hpp"
#include "support/test_model.hpp"

namespace hexrun::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatEq;
using ::testing::HasSubstr;

/// A running sum: the output `next` is `sum` + `x`, and `y` is its negative.
Session running_sum() {
  return Session(TestModel()
                     .input("sum", Shape{2})
                     .input("x", Shape{2})
                     .node("Add", {"sum", "x"}, "next")
                     .node("Neg", {"next"}, "y")
                     .output("next")
                     .output("y")
                     .load());
}

const Floats kOneTwo{1, 2};
const Shape kPair{2};

TEST(Stream, TakesAndGivesAllButItsStates) {
  Stream stream = running_sum().stream({{"sum", "next"}});
  ASSERT_EQ(stream.inputs().size(), 1);
  EXPECT_EQ(stream.inputs()[0].name, "x");
  stream.run({{HXR_F32, kPair, kOneTwo.data()}});
  const Result result = stream.run({{HXR_F32, kPair, kOneTwo.data()}});
  ASSERT_EQ(result.size(), 1);
  EXPECT_THAT(values_of(result), ElementsAre(-2, -4));
  EXPECT_THAT(values_of(stream.states()), ElementsAre(2, 4));
  EXPECT_THAT(error_from([&] { stream.run({}); }).what(), HasSubstr("1 inputs besides its states"));
}

TEST(Stream, WritesIntoTheCallersMemory) {
  Stream stream = running_sum().stream({{"sum", "next"}});
  stream.set_states({{"sum", {HXR_F32, kPair, kOneTwo.data()}}});
  Floats y(2);
  const Result result = stream.run({{HXR_F32, kPair, kOneTwo.data()}},
                                   {.bound_outputs = {{"y", {HXR_F32, kPair, y.data()}}}});
  EXPECT_EQ(result[0].tensor.data, y.data());
  EXPECT_THAT(y, ElementsAre(-2, -4));
}

TEST(Stream, RefusesASecondCallAndGoesOnWithTheFirst) {
  Stream stream = running_sum().stream({{"sum", "next"}});
  std::atomic<hxr_status> second = HXR_OK;
  const auto interfere = [&] {
    second = error_from([&] { stream.reset(); }).status();
    return false;
  };
  stream.run({{HXR_F32, kPair, kOneTwo.data()}}, {.cancelled = interfere});
  EXPECT_EQ(second, HXR_ERROR_USAGE);
  EXPECT_THAT(values_of(stream.states()), ElementsAre(1, 2));
}

TEST(Stream, RefusesNullArguments) {
  hxr_stream* stream = nullptr;
  EXPECT_EQ(hxr_stream_create(nullptr, nullptr, 0, &stream), HXR_ERROR_USAGE);
  EXPECT_EQ(hxr_stream_reset(nullptr), HXR_ERROR_USAGE);
  EXPECT_EQ(hxr_stream_input(nullptr, 0), nullptr);
  hxr_stream_release(nullptr);
}

/// An attention with a scale of 0, so that its output is the mean of all the numbers so far.
Session running_mean() {
  GraphBuilder graph;
  const Shape open{1, 1, HXR_UNKNOWN, 1};
  const std::string x = graph.input("x", HXR_F32, Shape{1, 1, 1, 1});
  const std::string keys = graph.input("past.keys", HXR_F32, open);
  const std::string values = graph.input("past.values", HXR_F32, open);
  for (const std::string& output : graph.node({.op = "cached_attention",
                                   .inputs = {x, x, x, "", keys, values},
                                   .attributes = {{"scale", 0.0}},
                                   .outputs = {"mean", "present.keys", "present.values"}})) {
    graph.output(output);
  }
  return Session(graph.build(Runtime()));
}

float mean_after(Stream& stream, float x, const RunOptions& options = {}) {
  return values_of(stream.run({{HXR_F32, Shape{1, 1, 1, 1}, &x}}, options))[0];
}

TEST(Stream, ACancelledStepLeavesItsCacheAsItWas) {
  Stream stream = running_mean().stream({{"past.*", "present.*"}});
  mean_after(stream, 1);
  for (int polls = 0; stream.length() == 1; ++polls) {
    std::atomic<int> left = polls;
    error_from([&] { mean_after(stream, 3, {.cancelled = [&] { return left-- <= 0; }}); });
  }
  EXPECT_THAT(mean_after(stream, 8), FloatEq((1 + 3 + 8) / 3.0F));
}

TEST(Stream, CopiesDivergeOnThreadsOfTheirOwn) {
  Stream stream = running_mean().stream({{"past.*", "present.*"}});
  for (int step = 0; step < 50; ++step) {
    mean_after(stream, 0);
  }
  const auto go_on = [](Stream own, float x) {
    for (int step = 1; step < 50; ++step) {
      mean_after(own, x);
    }
    return mean_after(own, x);
  };
  std::vector<std::future<float>> means;
  for (const float x : {2.0F, 4.0F, 6.0F}) {
    means.push_back(std::async(std::launch::async, go_on, stream.copy(), x));
  }
  for (int i = 0; i < 3; ++i) {
    EXPECT_THAT(means[i].get(), FloatEq(static_cast<float>(i + 1)));
  }
}

TEST(Stream, ACacheThatIsKeptOnItsDeviceFeedsAnySession) {
  const float x = 3;
  const Shape one{1, 1, 1, 1};
  const Shape none{1, 1, 0, 1};
  const Result kept = running_mean().run({{HXR_F32, one, &x}, {HXR_F32, none}, {HXR_F32, none}},
                                         {.keep_on_device = true});
  ASSERT_NE(kept[1].tensor.buffer, nullptr);
  const Session negate(TestModel().input("x", one).node("Neg", {"x"}, "y").output("y").load());
  EXPECT_THAT(values_of(negate.run({kept[1].tensor})), ElementsAre(-3));
}

}  // namespace
}  // namespace hexrun::testing
