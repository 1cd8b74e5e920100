#include "hexrun/graph_builder.hpp"

#include <gmock/gmock.h>

#include "support/test_model.hpp"

namespace hexrun::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(GraphBuilder, BuildsAModelThatRunsOnAnyBatch) {
  GraphBuilder graph;
  const auto x = graph.input("x", HXR_F32, Shape{HXR_UNKNOWN, 2});
  graph.output(graph.op("relu", {graph.op("add", {x, graph.constant(Floats{1, -3})})}));
  const Model model = graph.build(Runtime());
  EXPECT_EQ(model.inputs()[0].name, "x");
  const Floats values{1, 2, -5, 4};
  EXPECT_THAT(values_of(Session(model).run({{HXR_F32, Shape{2, 2}, values.data()}})),
              ElementsAre(2, 0, 0, 1));
}

TEST(GraphBuilder, TakesAnotherOpSetAnOpenRankOmittedInputsAndSeveralOutputs) {
  GraphBuilder graph;
  const auto x = graph.input("x", HXR_F32, std::nullopt);
  const auto clipped = graph.node({.op = "Clip",
                                   .inputs = {x, "", graph.constant(Floats{3})},
                                   .domain = "onnx",
                                   .version = 18})[0];
  for (const auto& part : graph.node({.op = "Split",
                          .inputs = {clipped},
                          .attributes = {{"num_outputs", 2}},
                          .outputs = {"low", "high"},
                          .domain = "onnx",
                          .version = 18})) {
    graph.output(part);
  }
  const Floats values{1, 2, 3, 4};
  const Result result = Session(graph.build(Runtime())).run({{HXR_F32, Shape{4}, values.data()}});
  EXPECT_EQ(result[1].name, "high");
  EXPECT_THAT(values_of(result, 0), ElementsAre(1, 2));
  EXPECT_THAT(values_of(result, 1), ElementsAre(3, 3));
}

TEST(GraphBuilder, NamesWhatIsWrongWithAGraph) {
  const auto error_after = [](const std::function<void(GraphBuilder&)>& fill) {
    GraphBuilder graph;
    graph.input("x", HXR_F32, Shape{2});
    fill(graph);
    return error_from([&] { graph.build(Runtime()); });
  };
  EXPECT_THAT(error_after([](auto&) {}).what(), HasSubstr("no outputs"));
  EXPECT_THAT(error_after([](auto& graph) { graph.constant(Floats{1}, "x"); }).what(),
              HasSubstr("two tensors have the name 'x'"));
  const Error unknown = error_after([](auto& graph) { graph.output(graph.op("neg", {"z"})); });
  EXPECT_THAT(unknown.what(), HasSubstr("gives the tensor 'z'"));
  EXPECT_EQ(unknown.fields().op, "neg");
  EXPECT_THAT(error_after([](auto& graph) { graph.output(graph.op("add", {"x"})); }).what(),
              HasSubstr("needs at least 2"));
}

TEST(CApi, AModelWhoseFillFailsIsNotMade) {
  hxr_model* model = nullptr;
  const auto give_up = [](void*, hxr_builder*) { return HXR_ERROR_UNSUPPORTED; };
  EXPECT_EQ(hxr_model_build(Runtime().get(), give_up, nullptr, &model), HXR_ERROR_UNSUPPORTED);
  EXPECT_THAT(hxr_last_error(), HasSubstr("fills the model"));
  EXPECT_EQ(hxr_model_build(Runtime().get(), nullptr, nullptr, &model), HXR_ERROR_USAGE);
  EXPECT_EQ(model, nullptr);
}

}  // namespace
}  // namespace hexrun::testing
