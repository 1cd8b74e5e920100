#include "partition/lengths.hpp"

#include <gmock/gmock.h>

#include "core/internals/test_graph.hpp"
#include "runtime/stage_plan.hpp"

namespace hexrun::core {
namespace {

/// One attention, whose mask is computed from the length of its past.
class Lengths : public ::testing::Test {
 protected:
  /// The key of the last stage's plan, when the past has that many tokens.
  CacheKey key_at(int64_t length, uint32_t device_flags = HXR_DEVICE_GROWS_CACHES) {
    const Device device{.info = {.name = "card", .flags = device_flags}};
    mark_length_arithmetic(*g_.graph);
    Placement placement;
    for (const Node& node : g_.graph->nodes()) {
      placement[&node] = {&device};
    }
    const Partitioning parts = cut_into_partitions(*g_.graph, placement);
    EXPECT_EQ(parts.stages.size(), 2);
    EXPECT_TRUE(parts.stages[0].partitions.empty());

    Tensors types = static_types(*g_.graph);
    Tensors tensors = types;
    const Shape shape{1, 2, length, 4};
    const TensorView past(HXR_F32, shape);
    tensors[past_.id()] = Tensor::borrow(&past);
    infer_stage(parts.stages[0], tensors, types);
    for (const Value* result : parts.stages[0].shape_results) {
      tensors[result->id()] = types[result->id()];
    }
    return key_of(parts.stages[1], tensors);
  }

  void SetUp() override {
    const sdk::Value length = g_.add.op(
        "slice",
        {g_.add.op("shape", {past_}), g_.add.ints({2}), g_.add.ints({3}), g_.add.ints({1})},
        {{"axes", 0}});
    places_ = g_.add.op("iota", {g_.add.op("add", {length, g_.add.ints({1})})});
    const sdk::Value seen = g_.add.op("less", {g_.add.ints({0}), places_});
    const sdk::Value mask = g_.add.op("unsqueeze", {seen}, {{"axes", Shape{0, 1, 2}}});
    results_ =
        g_.add.node({"cached_attention", {x_, x_, x_, mask, past_, past_}, {{"scale", 1.0}}, 3});
    std::ranges::for_each(results_, [&](sdk::Value result) { g_.output(result); });
  }

  TestGraph g_;
  sdk::Value x_ = g_.input({1, 2, 1, 4});
  sdk::Value past_ = g_.input({1, 2, HXR_UNKNOWN, 4});
  sdk::Value places_;
  sdk::Values results_;
};

TEST_F(Lengths, AreNoPartOfAPlansKey) {
  g_.lowered();
  EXPECT_EQ(key_at(5), key_at(600));
}

TEST_F(Lengths, AreInTheKeyOnADeviceThatCannotGrowCaches) {
  g_.lowered();
  EXPECT_NE(key_at(5, 0), key_at(6, 0));
}

TEST_F(Lengths, AreInTheKeyIfAnotherNodeReadsThePast) {
  g_.output(g_.add.op("neg", {past_}));
  g_.lowered();
  EXPECT_NE(key_at(5), key_at(6));
}

TEST_F(Lengths, AreInTheKeyIfTheyShapeAnActivation) {
  const sdk::Value real = g_.add.op("cast", {places_}, {{"to", HXR_F32}});
  g_.output(g_.add.op("add", {results_[0], g_.add.op("unsqueeze", {real}, {{"axes", 1}})}));
  g_.lowered();
  EXPECT_NE(key_at(5), key_at(6));
}

}  // namespace
}  // namespace hexrun::core
