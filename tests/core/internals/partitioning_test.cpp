#include "partition/partitioning.hpp"

#include <gmock/gmock.h>

#include "core/internals/test_graph.hpp"

namespace hexrun::core {
namespace {

using ::testing::ElementsAre;

/// Places the operator `on_card` on a card and the others on a host, and describes each partition
/// as "STAGE DEVICE: OPERATORS".
std::vector<std::string> partitions_with(TestGraph& g, std::string_view on_card,
                                         uint32_t flags = 0) {
  const std::array<Device, 2> devices{
      {{.info = {"host"}}, {.info = {.name = "card", .flags = flags}}}};
  Placement placement;
  for (const Node& node : g.lowered().nodes()) {
    placement[&node] = {&devices[node.operation().op == on_card ? 1 : 0]};
  }
  std::vector<std::string> described;
  const Partitioning parts = cut_into_partitions(*g.graph, placement);
  for (const Partition& partition : parts.partitions) {
    std::string& line =
        described.emplace_back(text(partition.stage, " ", partition.device->info.name, ":"));
    for (const Node* node : partition.nodes) {
      line += text(" ", node->operation().op);
    }
  }
  return described;
}

TEST(Partitioning, SplitsADeviceWhoseNodesLieBeforeAndAfterAnother) {
  TestGraph g;
  const sdk::Value a = g.add.op("abs", {g.input({2})});
  g.output(g.add.op("mul", {a, g.add.op("neg", {a})}));
  EXPECT_THAT(partitions_with(g, "neg"), ElementsAre("0 host: abs", "0 card: neg", "0 host: mul"));
}

TEST(Partitioning, GroupsNodesOfOneLevelThoughTheirOrderAlternates) {
  TestGraph g;
  const sdk::Value x = g.input({2});
  for (const char* op : {"abs", "neg", "exp", "neg"}) {
    g.output(g.add.op(op, {x}));
  }
  EXPECT_THAT(partitions_with(g, "neg"), ElementsAre("0 host: abs exp", "0 card: neg neg"));
}

TEST(Partitioning, CutsAtAForkSoThatABranchOverlapsACard) {
  const auto partitions_of_fork = [](uint32_t flags) {
    TestGraph g;
    const sdk::Value stem = g.add.op("abs", {g.input({2})});
    g.output(g.add.op("mul", {g.add.op("exp", {stem}), g.add.op("neg", {stem})}));
    return partitions_with(g, "neg", flags);
  };
  EXPECT_THAT(partitions_of_fork(HXR_DEVICE_WAITS),
              ElementsAre("0 host: abs", "0 host: exp", "0 card: neg", "0 host: mul"));
  EXPECT_THAT(partitions_of_fork(0), ElementsAre("0 host: abs exp", "0 card: neg", "0 host: mul"));
}

TEST(Partitioning, SpendsNoLaunchOnABranchWithoutMacs) {
  TestGraph g;
  const sdk::Value stem = g.add.op("neg", {g.input({2})});
  g.output(g.add.op("mul", {g.add.op("exp", {stem}), g.add.op("neg", {stem})}));
  EXPECT_THAT(partitions_with(g, "neg", HXR_DEVICE_WAITS),
              ElementsAre("0 card: neg neg", "0 host: exp mul"));
}

TEST(Partitioning, StartsAStageAfterAnOutputThatDataSizes) {
  TestGraph g;
  g.output(g.add.op("neg", {g.add.op("non_zero", {g.input({4})})}));
  EXPECT_THAT(partitions_with(g, ""), ElementsAre("0 host: non_zero", "1 host: neg"));
}

TEST(Partitioning, StartsAStageWhereAComputedTensorDecidesAShape) {
  TestGraph g;
  const sdk::Value target = g.add.op("abs", {g.input({2}, HXR_I64)});
  g.output(g.add.op("reshape", {g.input({6}), target}));
  EXPECT_THAT(partitions_with(g, ""), ElementsAre("0 host: abs", "1 host: reshape"));
}

TEST(Partitioning, IsNotCutByShapeArithmetic) {
  TestGraph g;
  const sdk::Value a = g.add.op("abs", {g.input({HXR_UNKNOWN, 3})});
  g.output(g.add.op("reshape", {a, g.add.op("shape", {a})}));
  EXPECT_THAT(partitions_with(g, ""), ElementsAre("0 host: abs reshape"));
}

}  // namespace
}  // namespace hexrun::core
