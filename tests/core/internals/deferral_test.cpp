#include "passes/deferral.hpp"

#include <gmock/gmock.h>

#include "core/internals/test_graph.hpp"

namespace hexrun::core {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

SplitGraph split_at_depth(TestGraph& g, size_t depth) {
  g.lowered();
  return split_off_deferred(std::move(g.graph), depth);
}

TEST(Deferral, OpenExtentsDeferNothing) {
  TestGraph g;
  g.output(g.add.op("neg", {g.input({HXR_UNKNOWN, HXR_UNKNOWN})}));
  const SplitGraph split = split_at_depth(g, 0);
  EXPECT_THAT(operators_of(*split.prefix), ElementsAre("neg"));
  EXPECT_THAT(split.deferred, IsEmpty());
}

TEST(Deferral, AnOpenRankDefersAllThatReadsItAndNothingElse) {
  TestGraph g;
  const sdk::Value ranked = g.add.op("exp", {g.input({2})});
  g.output(g.add.op("neg", {g.add.op("add", {ranked, g.input_of_open_rank()})}));
  const SplitGraph split = split_at_depth(g, 0);
  EXPECT_THAT(operators_of(*split.prefix), ElementsAre("exp"));
  ASSERT_EQ(split.deferred.size(), 1);
  EXPECT_THAT(operators_of(*split.deferred[0].graph), ElementsAre("add", "neg"));

  // The prefix gives the exponential, and passes the second input through.
  EXPECT_THAT(split.deferred[0].inputs, ElementsAre(0, 1));
  ASSERT_EQ(split.prefix->outputs().size(), 2);
  EXPECT_EQ(split.prefix->outputs()[1].value, split.prefix->inputs()[1]);
}

TEST(Deferral, ABranchRunsBetweenThePrefixAndWhatReadsIt) {
  TestGraph g;
  const sdk::Value x = g.add.op("abs", {g.input({2})});
  const sdk::Value weights = g.floats({1, 2});
  const sdk::Value chosen = g.branch(
      g.input({1}, HXR_BOOL), [&](sdk::Builder body) { return body.op("neg", {x}); },
      [&](sdk::Builder body) {
        return body.op("mul", {x, weights});
      });
  g.output(g.add.op("exp", {chosen}));
  const SplitGraph split = split_at_depth(g, 0);
  EXPECT_THAT(operators_of(*split.prefix), ElementsAre("abs"));
  ASSERT_EQ(split.controls.size(), 1);
  ASSERT_EQ(split.deferred.size(), 1);

  // Result 0 is the branch's. It reads the condition, and x for each body, but not the constant.
  EXPECT_EQ(split.first_prefix_result, 1);
  EXPECT_THAT(split.controls[0].inputs, ElementsAre(1, 2, 3));
  EXPECT_EQ(split.controls[0].node.bodies[1].graph->inputs().size(), 1);
  EXPECT_THAT(split.deferred[0].inputs, ElementsAre(0));
}

TEST(Deferral, HalvesASubgraphThatWouldBeNestedFiveDeep) {
  for (const size_t depth : {3, 4, 5}) {
    TestGraph g;
    sdk::Value x = g.input_of_open_rank();
    for (int i = 0; i < 6; ++i) {
      x = g.add.op("neg", {x});
    }
    g.output(x);
    std::vector<size_t> sizes;
    const SplitGraph split = split_at_depth(g, depth);
    for (const SplitGraph::Subgraph& subgraph : split.deferred) {
      sizes.push_back(subgraph.graph->nodes().size());
    }
    EXPECT_EQ(sizes, (depth < 4 ? std::vector<size_t>{6} : std::vector<size_t>{3, 3}));
  }
}

}  // namespace
}  // namespace hexrun::core
