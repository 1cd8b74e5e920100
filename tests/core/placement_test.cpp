#include <dlfcn.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/test_model.hpp"

namespace hexrun::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

const Floats kValues{1, -2};
const Shape kShape{2};

/// Such as "neg@toy:0", for each node in the order of the partitions.
std::vector<std::string> places_in(const Session& session) {
  const auto report = nlohmann::json::parse(session.explain());
  std::vector<std::string> places;
  for (const auto& node : report["nodes"]) {
    places.push_back(text(node["op"].get<std::string>(), "@", node["device"].get<std::string>()));
  }
  return places;
}

Floats run(const Session& session) {
  return values_of(session.run({{HXR_F32, kShape, kValues.data()}}));
}

TestModel sandwich() {
  return TestModel()
      .input("x", kShape)
      .node("Abs", {"x"}, "a")
      .node("Neg", {"a"}, "b")
      .node("Mul", {"a", "b"}, "y")
      .output("y");
}

TEST(Placement, SplitsADeviceThatWouldWaitForItself) {
  const Session session(sandwich().load(runtime_with({"toy"})), {.devices = "toy,ref"});
  EXPECT_THAT(places_in(session), ElementsAre("abs@ref", "neg@toy:0", "mul@ref"));
  const auto report = nlohmann::json::parse(session.explain());
  EXPECT_EQ(report["partitions"].size(), 3);
  EXPECT_EQ(report["copies"].size(), 2);
  EXPECT_EQ(report["nodes"][0]["reason"], "toy:0 declined: the backend has no abs");
  EXPECT_EQ(report["nodes"][0]["refusals"], nlohmann::json::parse(R"(
      [{"device": "toy:0", "reason": "the backend has no abs", "failed": false}])"));
  EXPECT_THAT(run(session), ElementsAre(-1, -4));
}

TEST(Placement, HandsBackAnIslandThatIsNotWorthItsCopies) {
  const Runtime runtime = runtime_with({"toy-accelerator"});
  const Session island(sandwich().load(runtime), {.devices = "toy,ref"});
  EXPECT_THAT(places_in(island), ElementsAre("abs@ref", "neg@ref", "mul@ref"));
  EXPECT_THAT(island.explain(), HasSubstr("handed it back"));

  const Model shore = TestModel()
                          .input("x", kShape)
                          .node("Neg", {"x"}, "a")
                          .node("Abs", {"a"}, "y")
                          .output("y")
                          .load(runtime);
  EXPECT_THAT(places_in(Session(shore, {.devices = "toy,ref"})),
              ElementsAre("neg@toy:0", "abs@ref"));
}

TEST(Placement, OffersACompositesLoweringOnlyAsAWhole) {
  const Model model = TestModel()
                          .input("x", kShape)
                          .node("probes.NegTwice", {"x"}, "a")
                          .node("probes.NegAbs", {"a"}, "y")
                          .output("y")
                          .load(runtime_with({"toy", "probes"}));
  const Session session(model, {.devices = "toy,ref"});
  EXPECT_THAT(places_in(session), ElementsAre("neg@toy:0", "neg@toy:0", "neg@ref", "abs@ref"));
  EXPECT_THAT(run(session), ElementsAre(1, 2));
}

TEST(Placement, WithoutFallbackListsEveryNodeThatWouldLeave) {
  const Model model = sandwich().load(runtime_with({"toy"}));
  const Error error =
      error_from([&] { const Session session(model, {.devices = "toy", .fallback = false}); });
  EXPECT_EQ(error.status(), HXR_ERROR_UNSUPPORTED);
  EXPECT_THAT(error.what(), HasSubstr("Abs (node 'a')"));
  EXPECT_THAT(error.what(), HasSubstr("Mul (node 'y')"));
}

TEST(Placement, PartitionsCompileAtTheSameTime) {
  const Session session(sandwich().load(runtime_with({"cards"})),
                        {.devices = "card:0",
                         .threads = 2,
                         .device_options = {"card:0.pairs=1"},
                         .cache_folder = "",
                         .operator_pins = {{"Neg", "card:1"}}});
  EXPECT_THAT(places_in(session), ElementsAre("abs@card:0", "neg@card:1", "mul@card:0"));
}

TEST(Plugins, StayLoadedSinceTheirThreadsMayOutliveTheRuntime) {
  runtime_with({"toy"});
  EXPECT_NE(dlopen(TEST_PLUGINS "/toy.so", RTLD_NOW | RTLD_NOLOAD), nullptr);
}

TEST(Placement, AFallbackIsAnnounced) {
  std::string said;
  hxr_set_notice_sink(
      [](void* context, const char* message) { *static_cast<std::string*>(context) += message; },
      &said);
  const Session session(sandwich().load(runtime_with({"toy"})), {.devices = "toy"});
  hxr_set_notice_sink(nullptr, nullptr);
  EXPECT_THAT(said, HasSubstr("2 of 3 nodes fall back"));
}

TEST(Placement, AFallbackOfScalarsCostsNoTimeAndIsOnlyExplained) {
  std::string said;
  hxr_set_notice_sink(
      [](void* context, const char* message) { *static_cast<std::string*>(context) += message; },
      &said);
  const TestModel scalar = TestModel().input("x", Shape{}).node("Abs", {"x"}, "y").output("y");
  const Session session(scalar.load(runtime_with({"toy"})), {.devices = "toy"});
  hxr_set_notice_sink(nullptr, nullptr);
  EXPECT_EQ(said, "");
  EXPECT_THAT(session.explain(), HasSubstr("toy:0 declined"));
}

}  // namespace
}  // namespace hexrun::testing
