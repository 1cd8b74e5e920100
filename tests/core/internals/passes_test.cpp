#include <gmock/gmock.h>

#include "core/internals/test_graph.hpp"
#include "passes/cse.hpp"
#include "passes/decomposition.hpp"
#include "passes/pipeline.hpp"
#include "passes/probabilities.hpp"

namespace hexrun::core {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Not;

TEST(ConstantFolding, ComputesANodeThatReadsOnlyConstants) {
  TestGraph g;
  g.output(g.add.op("mul", {g.add.op("neg", {g.floats({1, 2})}), g.floats({3, 4})}));
  const Graph& graph = g.lowered();
  EXPECT_THAT(operators_of(graph), IsEmpty());
  EXPECT_THAT(graph.outputs()[0].value->load().to_vector<float>(), ElementsAre(-3, -8));
}

// A result of up to 16 KiB, which is 4096 floats, is computed at once and is kept.
TEST(ConstantFolding, LeavesALargeResultARecipeThatHoldsNoMemory) {
  for (const size_t count : {4095, 4096, 4097}) {
    TestGraph g;
    g.output(g.add.op("neg", {g.floats(std::vector<float>(count, 2))}));
    const Value& result = *g.lowered().outputs()[0].value;
    EXPECT_EQ(result.load().to_vector<float>(), std::vector<float>(count, -2));
    const std::weak_ptr<void> elements = result.load().owner();
    EXPECT_EQ(elements.expired(), count > 4096) << count;
  }
}

TEST(ShapeArithmetic, FoldsAwayWhereTheShapeIsKnown) {
  TestGraph g;
  const sdk::Value x = g.input({2, 3});
  g.output(g.add.op("reshape", {g.input({6}), g.add.op("shape", {x})}));
  const Graph& graph = g.lowered();
  EXPECT_THAT(operators_of(graph), ElementsAre("reshape"));
  EXPECT_THAT(graph.outputs()[0].value->known.copy_shape(), ElementsAre(2, 3));
}

TEST(ShapeArithmetic, CarriesTheKnownExtentsPastAnOpenOne) {
  TestGraph g;
  const sdk::Value x = g.input({HXR_UNKNOWN, 3});
  g.output(g.add.op("reshape", {g.input({HXR_UNKNOWN}), g.add.op("shape", {x})}));
  const Graph& graph = g.lowered();
  EXPECT_EQ(graph.nodes().front().role, Role::kShape);
  EXPECT_EQ(graph.nodes().back().role, Role::kCompute);
  EXPECT_THAT(graph.outputs()[0].value->known.copy_shape(), ElementsAre(HXR_UNKNOWN, 3));
}

TEST(Lowering, ListsEachUnsupportedOperatorOnceWithItsCount) {
  TestGraph g;
  g.output(g.add.op("other", {g.add.op("novel", {g.add.op("novel", {g.input({2})})})}));
  const UnsupportedNodes unsupported = lower(g.legalizer);
  ASSERT_EQ(unsupported.groups().size(), 2);
  EXPECT_EQ(unsupported.groups()[0].op, "base.novel");
  EXPECT_EQ(unsupported.groups()[0].nodes, 2);
  EXPECT_EQ(unsupported.groups()[1].op, "base.other");
}

TEST(Lowering, GivesAPinToEveryNodeThatReplacesThePinnedOne) {
  TestGraph g;
  g.output(g.add.op("neg", {g.add.op("softsign", {g.input({2})})}));
  lower(g.legalizer, {.operators = {{"softsign", "card"}}});
  ASSERT_GT(g.graph->nodes().size(), 2);
  for (const Node& node : g.graph->nodes()) {
    EXPECT_EQ(node.pin, &node == &g.graph->nodes().back() ? "" : "card");
  }
}

TEST(BranchInlining, KeepsOnlyTheBodyThatAConstantChooses) {
  for (const int64_t index : {0, 1}) {
    TestGraph g;
    const sdk::Value x = g.input({2});
    g.output(g.branch(
        g.add.ints({index}), [&](sdk::Builder body) { return body.op("neg", {x}); },
        [&](sdk::Builder body) { return body.op("exp", {x}); }));
    EXPECT_THAT(operators_of(g.lowered()), ElementsAre(index == 0 ? "neg" : "exp"));
  }
}

TEST(CommonSubexpressions, AreMergedOnlyIfOperandsAndAttributesAgree) {
  TestGraph g;
  const sdk::Value x = g.input({2, 2});
  for (const float addend : {1.0F, 1.0F, 2.0F}) {
    g.output(g.add.op("add", {x, g.floats({addend})}));
  }
  for (const int axis : {0, 1, 0}) {
    g.output(g.add.op("softmax", {x}, {{"axis", axis}}));
  }
  eliminate_common_subexpressions(g.lowered());
  EXPECT_THAT(operators_of(*g.graph), ElementsAre("add", "add", "softmax", "softmax"));
  EXPECT_EQ(g.graph->outputs()[0].value, g.graph->outputs()[1].value);
  EXPECT_EQ(g.graph->outputs()[3].value, g.graph->outputs()[5].value);
}

TEST(Decomposition, ReplacesACompositeIfEveryPartIsAccepted) {
  TestGraph g;
  g.output(g.add.op("silu", {g.input({2})}));
  const auto parts =
      decompose(g.legalizer, g.lowered().nodes().front(), [](const Node&) { return true; });
  EXPECT_EQ(parts, g.graph->node_list());
  EXPECT_THAT(operators_of(*g.graph), ElementsAre("sigmoid", "mul"));
}

TEST(Decomposition, LeavesTheGraphAsItWasIfOnePartIsRefused) {
  TestGraph g;
  g.output(g.add.op("silu", {g.input({2})}));
  const auto all_but_mul = [](const Node& part) { return part.operation().op != "mul"; };
  EXPECT_EQ(decompose(g.legalizer, g.lowered().nodes().front(), all_but_mul), std::nullopt);
  EXPECT_THAT(operators_of(*g.graph), ElementsAre("silu"));
  EXPECT_EQ(g.graph->inputs()[0]->users().size(), 1);
}

TEST(Probabilities, AreMarkedAfterASoftmaxAndNotAfterItsNegation) {
  TestGraph g;
  const sdk::Value scores = g.add.op("softmax", {g.input({1, 4})}, {{"axis", 1}});
  g.output(scores);
  g.output(g.add.op("neg", {scores}));
  mark_probabilities(g.lowered(), base_registry());
  EXPECT_TRUE(g.graph->outputs()[0].value->holds_probabilities());
  EXPECT_FALSE(g.graph->outputs()[1].value->holds_probabilities());
}

/// The operators that the whole pipeline leaves of x · sigmoid(x).
std::vector<std::string> pipeline_on_silu(const PassOptions& options) {
  TestGraph g;
  const sdk::Value x = g.input({2});
  g.output(g.add.op("mul", {x, g.add.op("sigmoid", {x})}));
  return operators_of(*run_passes(std::move(g.graph), base_registry(), options, 0).prefix);
}

TEST(Pipeline, RewritesOnlyWhenItOptimizes) {
  EXPECT_THAT(pipeline_on_silu({}), ElementsAre("silu"));
  EXPECT_THAT(pipeline_on_silu({.optimize = false}), ElementsAre("sigmoid", "mul"));
}

TEST(Pipeline, LeavesOutARewriteThatWouldMergeTwoPins) {
  const Pins pins{.operators = {{"sigmoid", "one"}, {"mul", "other"}}};
  EXPECT_THAT(pipeline_on_silu({.pins = pins}), ElementsAre("sigmoid", "mul"));
}

TEST(Pipeline, QuantizesAMatMulOnlyForInt8) {
  const auto operators = [](const PassOptions& options) {
    TestGraph g;
    const Shape shape{256, 256};
    const std::vector<float> weights(count_elements(shape), 0.5);
    g.output(
        g.add.op("matmul", {g.input({64, 256}), g.add.constant({HXR_F32, shape, weights.data()})}));
    return operators_of(*run_passes(std::move(g.graph), base_registry(), options, 0).prefix);
  };
  EXPECT_THAT(operators({}), Not(Contains("quantized_matmul")));
  EXPECT_THAT(operators({.int8 = Ranges{{"x", {-1, 1}}}}), Contains("quantized_matmul"));
}

}  // namespace
}  // namespace hexrun::core
