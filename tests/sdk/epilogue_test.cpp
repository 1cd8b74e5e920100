#include "hexrun/sdk/epilogue.hpp"

#include <gmock/gmock.h>

#include "sdk/test_graph.hpp"

namespace hexrun::sdk {
namespace {

using testing::ElementsAre;

class MatchEpilogue : public testing::Test {
 protected:
  /// Returns the operators of the fused nodes.
  std::vector<std::string_view> fused() const {
    std::vector<std::string_view> names;
    for (const Node node : match_epilogue(gemm.producer(), rules).nodes) {
      names.push_back(node.op());
    }
    return names;
  }

  Value qdq(Value x, float quantize_scale, float dequantize_scale) {
    const Value zero = graph.constant<int8_t>({}, {-3});
    const auto scale = [&](float value) { return graph.constant<float>({}, {value}); };
    const Value integers =
        graph.op("quantize", {x, scale(quantize_scale), zero}, {2, 4}, {}, HXR_I8);
    return graph.map("dequantize", {integers, scale(dequantize_scale), zero});
  }

  TestGraph graph;
  Value gemm = graph.op("matmul", {graph.input({2, 3}), graph.zeros({3, 4})}, {2, 4});
  EpilogueRules rules{.bias = true,
                      .residual = [](Value, Value) { return true; },
                      .activation = [](Node) { return true; },
                      .inner_activation = true,
                      .fake_quantize = true};
};

TEST_F(MatchEpilogue, FindsEveryPartInEitherOrderOfTheSums) {
  const Value bias = graph.zeros({4});
  const Value residual = graph.input({2, 4});
  const Value inner = graph.map("silu", {graph.map("add", {gemm, bias})});
  const Value last = graph.map("exp", {graph.map("add", {residual, inner})});
  graph.map("relu", {last});

  const Epilogue found = match_epilogue(gemm.producer(), rules);
  EXPECT_EQ(found.bias, bias);
  EXPECT_EQ(found.inner_activation, inner.producer());
  EXPECT_EQ(found.residual, residual);
  EXPECT_EQ(found.activation, last.producer());
  EXPECT_EQ(found.output(), last);
  EXPECT_THAT(fused(), ElementsAre("matmul", "add", "silu", "add", "exp"));
}

TEST_F(MatchEpilogue, EachRuleEndsTheEpilogueAtItsPart) {
  const Value inner = graph.map("silu", {graph.map("add", {gemm, graph.zeros({4})})});
  graph.map("relu", {graph.map("add", {inner, graph.input({2, 4})})});

  rules.activation = [](Node node) { return is(node, base::ActivationKind::kSilu); };
  EXPECT_THAT(fused(), ElementsAre("matmul", "add", "silu", "add"));
  rules.inner_activation = false;
  EXPECT_THAT(fused(), ElementsAre("matmul", "add", "silu"));
  EXPECT_EQ(match_epilogue(gemm.producer(), rules).activation, inner.producer());
  rules.activation = {};
  EXPECT_THAT(fused(), ElementsAre("matmul", "add"));
  rules = {};
  EXPECT_THAT(fused(), ElementsAre("matmul"));
}

TEST_F(MatchEpilogue, ARefusedResidualAlsoKeepsTheActivationOut) {
  graph.map("relu", {graph.map("add", {gemm, graph.input({2, 1})})});
  rules.residual = [](Value residual, Value result) {
    return std::ranges::equal(residual.shape(), result.shape());
  };
  EXPECT_THAT(fused(), ElementsAre("matmul"));
}

TEST_F(MatchEpilogue, ABiasIsAConstantWithOneElementForEachColumn) {
  const auto is_bias = [&](Value term) { return is_matmul_bias(term, gemm.producer()); };
  EXPECT_TRUE(is_bias(graph.zeros({4})));
  EXPECT_TRUE(is_bias(graph.zeros({1, 4})));
  EXPECT_FALSE(is_bias(graph.zeros({1, 1, 4})));  // It would raise the rank.
  EXPECT_FALSE(is_bias(graph.zeros({2, 4})));
  EXPECT_FALSE(is_bias(graph.zeros({4, 1})));
  EXPECT_FALSE(is_bias(graph.zeros({1})));
  EXPECT_FALSE(is_bias(graph.zeros({})));
  EXPECT_FALSE(is_bias(graph.input({4})));
  EXPECT_FALSE(is_matmul_bias(graph.zeros({4}), graph.map("conv", {gemm}).producer()));
}

TEST_F(MatchEpilogue, ABiasThatIsNotAllowedIsAResidual) {
  const Value bias = graph.zeros({4});
  graph.map("add", {gemm, bias});
  rules.bias = false;
  const Epilogue found = match_epilogue(gemm.producer(), rules);
  EXPECT_FALSE(found.bias);
  EXPECT_EQ(found.residual, bias);
}

TEST_F(MatchEpilogue, StopsAtAValueThatIsNeededElsewhere) {
  const Value biased = graph.map("add", {gemm, graph.zeros({4})});
  const Value rectified = graph.map("relu", {biased});
  graph.map("tanh", {rectified});
  EXPECT_THAT(fused(), ElementsAre("matmul", "add", "relu", "tanh"));
  graph.mark_output(rectified);
  EXPECT_THAT(fused(), ElementsAre("matmul", "add", "relu"));
  graph.map("neg", {biased});
  EXPECT_THAT(fused(), ElementsAre("matmul", "add"));
}

TEST_F(MatchEpilogue, LeavesANodeThatAnotherUnitHas) {
  const Value sum = graph.map("add", {gemm, graph.input({2, 4})});
  rules.is_taken = [&](Node node) { return node == sum.producer(); };
  rules.post_op = [](Node, Value) { return true; };
  EXPECT_THAT(fused(), ElementsAre("matmul"));
}

TEST_F(MatchEpilogue, TakesAQdqPairAsAnActivation) {
  const Value rounded = qdq(gemm, 0.5F, 0.5F);
  const Epilogue found = match_epilogue(gemm.producer(), rules);
  EXPECT_EQ(found.output(), rounded);
  const FakeQuantize pair = as_fake_quantize(found.inner_activation).value();
  EXPECT_EQ(pair.quantization, (Quantization{0.5F, -3}));
  EXPECT_EQ(pair.dtype, HXR_I8);
  rules.fake_quantize = false;
  EXPECT_THAT(fused(), ElementsAre("matmul"));
}

TEST_F(MatchEpilogue, APairWithTwoScalesIsNoFakeQuantization) {
  qdq(gemm, 0.5F, 0.25F);
  EXPECT_THAT(fused(), ElementsAre("matmul"));
}

TEST_F(MatchEpilogue, OnlyAPostOpMayReadTheResultTwice) {
  const Value doubled = graph.map("add", {gemm, gemm});
  const Value scaled = graph.map("mul", {graph.input({2, 4}), doubled});
  graph.map("softmax", {scaled});
  EXPECT_THAT(fused(), ElementsAre("matmul"));

  std::vector<Value> results;
  rules.post_op = [&](Node node, Value result) {
    results.push_back(result);
    return base::Binary::matches(node);
  };
  EXPECT_THAT(match_epilogue(gemm.producer(), rules).post_ops,
              ElementsAre(doubled.producer(), scaled.producer()));
  EXPECT_THAT(results, ElementsAre(gemm, doubled, scaled));
}

}  // namespace
}  // namespace hexrun::sdk
