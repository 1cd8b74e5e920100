#include "hexrun/sdk/view_planner.hpp"

#include <gtest/gtest.h>

#include "sdk/test_graph.hpp"

namespace hexrun::sdk {
namespace {

class PlanViews : public testing::Test {
 protected:
  /// Call it once the graph is complete. Buffers are numbered from 0, as they are asked for.
  ViewPlanner planner(int concat_depth = ViewPlanner::kMaxConcatDepth) {
    buffers = 0;
    const auto allocate = [this](Value value, const Order& order) {
      return View::dense(buffers++, value.shape(), order);
    };
    return {graph.num_values(), graph.shapes(), allocate, concat_depth};
  }

  Value computed(const Shape& shape) { return graph.op("relu", {graph.input(shape)}, shape); }

  Value concat(const std::vector<Value>& parts, int64_t axis) {
    Shape shape = parts[0].type().copy_shape();
    shape[axis] = 0;
    for (const Value part : parts) {
      shape[axis] += part.shape()[axis];
    }
    return graph.op("concat", parts, shape, {{"axis", axis}});
  }

  static View view(size_t buffer, int64_t offset, const Shape& shape, const Shape& strides) {
    return {buffer, offset, Dims(shape), Dims(strides)};
  }

  TestGraph graph;
  size_t buffers = 0;
};

TEST_F(PlanViews, WritesPartsStraightIntoTheirConcatenation) {
  const Value a = computed({1, 2, 5});
  const Value b = computed({1, 3, 5});
  const Value whole = concat({a, b}, 1);
  ViewPlanner views = planner();
  EXPECT_FALSE(views.find(a));
  EXPECT_EQ(views.produce(b, channels_last(3)), view(0, 2, {1, 3, 5}, {25, 1, 5}));
  EXPECT_EQ(views.produce(a, channels_last(3)), view(0, 0, {1, 2, 5}, {25, 1, 5}));

  // The first part chose the layout, whatever the concatenation would prefer.
  const View joined = views.produce_anywhere(whole, row_major(3));
  EXPECT_EQ(joined, view(0, 0, {1, 5, 5}, {25, 1, 5}));
  EXPECT_EQ(views.part_views(std::array{a, b}, 1, joined),
            (std::vector{*views.find(a), *views.find(b)}));
  EXPECT_EQ(buffers, 1);
}

TEST_F(PlanViews, APartThatCannotBeWrittenInPlaceGetsItsOwnBuffer) {
  const Value first = computed({2, 3});
  const Value transposed = computed({2, 3});
  const Value dense = computed({2, 3});
  const Value flexible = computed({2, 3});
  concat({first, transposed, dense, flexible}, 1);
  ViewPlanner views = planner();
  EXPECT_EQ(views.produce(first, row_major(2)).buffer, 0);
  EXPECT_EQ(views.produce(transposed, {1, 0}), view(1, 0, {2, 3}, {1, 2}));
  EXPECT_EQ(views.produce_dense(dense), view(2, 0, {2, 3}, {3, 1}));
  EXPECT_EQ(views.produce_anywhere(flexible, {1, 0}), view(0, 9, {2, 3}, {12, 1}));
}

TEST_F(PlanViews, FollowsNestedConcatenationsIntoTheCallersOutput) {
  const Value part = computed({2, 3});
  const Value inner = concat({computed({2, 1}), part}, 1);
  const Value outer = concat({computed({5, 4}), inner}, 0);
  graph.mark_output(outer);
  ViewPlanner views = planner();
  views.reserve(outer, view(9, 0, {7, 4}, {4, 1}));
  EXPECT_EQ(views.produce(part, row_major(2)), view(9, 5 * 4 + 1, {2, 3}, {4, 1}));
  EXPECT_EQ(buffers, 0);
}

TEST_F(PlanViews, FollowsConcatenationsUpToTheDepthAndNoFurther) {
  constexpr int kLimit = ViewPlanner::kMaxConcatDepth;
  for (const int depth : {kLimit - 1, kLimit, kLimit + 1}) {
    const Value part = computed({1});
    Value whole = part;
    for (int level = 0; level < depth; ++level) {
      whole = concat({computed({1}), whole}, 0);
    }
    // Each level that is followed puts one more element before the part.
    EXPECT_EQ(planner().produce(part, {0}).offset, std::min(depth, kLimit));
    EXPECT_EQ(buffers, 1);
    EXPECT_EQ(planner(1).produce(part, {0}).offset, 1);
    EXPECT_EQ(planner(0).produce(part, {0}).offset, 0);
  }
}

TEST_F(PlanViews, KeepsOutputsAndEmptyPartsOutOfAConcatenation) {
  const Value output = computed({2, 3});
  const Value empty = computed({0, 7});
  concat({output, empty}, 0);
  graph.mark_output(output);
  ViewPlanner views = planner();
  EXPECT_FALSE(views.destination(output, row_major(2)));
  EXPECT_FALSE(views.destination(empty, row_major(2)));
}

TEST_F(PlanViews, AValueThatIsListedTwiceGoesToItsFirstSlice) {
  const Value twice = computed({2});
  const Value last = computed({1});
  concat({computed({3}), twice, twice, last}, 0);
  ViewPlanner views = planner();
  EXPECT_EQ(views.produce(twice, {0}).offset, 3);
  EXPECT_EQ(views.produce(last, {0}).offset, 7);
}

TEST_F(PlanViews, DataMovementIsAViewOfTheInput) {
  const Value x = graph.input({4, 6});
  const auto list = [&](int64_t element) { return graph.constant<int64_t>({1}, {element}); };
  const Value transposed = graph.op("transpose", {x}, {6, 4}, {{"axes", Shape{1, 0}}});
  const Value reshaped = graph.op("reshape", {x}, {2, 12});
  const Value expanded = graph.op("expand", {x}, {3, 4, 6});
  const Value sliced = graph.op("slice", {x, list(-1), list(0), list(-2)}, {4, 3}, {{"axes", 1}});
  const ViewPlanner views = planner();
  const View dense = view(5, 10, {4, 6}, {6, 1});
  EXPECT_EQ(views.output_view(transposed.producer(), dense), view(5, 10, {6, 4}, {1, 6}));
  EXPECT_EQ(views.output_view(reshaped.producer(), dense), view(5, 10, {2, 12}, {12, 1}));
  EXPECT_EQ(views.output_view(expanded.producer(), dense), view(5, 10, {3, 4, 6}, {0, 6, 1}));
  EXPECT_EQ(views.output_view(sliced.producer(), dense), view(5, 15, {4, 3}, {6, -2}));

  // Rows with gaps between them cannot be joined without a copy.
  EXPECT_FALSE(views.output_view(reshaped.producer(), view(5, 0, {4, 6}, {8, 1})));
}

}  // namespace
}  // namespace hexrun::sdk
