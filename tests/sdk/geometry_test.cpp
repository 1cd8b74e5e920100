#include <gtest/gtest.h>

#include "hexrun/base/slice.hpp"
#include "hexrun/base/window.hpp"
#include "hexrun/sdk/loop_nest.hpp"

namespace hexrun {
namespace {

TEST(Extents, AreCountedWithChecks) {
  EXPECT_EQ(count_elements(Shape{}), 1);
  EXPECT_EQ(count_bytes(HXR_F32, Shape{2, 3}), 24);
  EXPECT_EQ(count_elements(Shape{2, 0}), 0);
  EXPECT_EQ(count_elements(Shape{2, HXR_UNKNOWN}), HXR_UNKNOWN);
  EXPECT_THROW(count_elements(Shape{2, -1}), Error);
  EXPECT_THROW(count_elements(Shape{1LL << 32, 1LL << 32}), Error);
  EXPECT_THROW(count_elements(Shape{0, 1LL << 40, 1LL << 40}), Error);
  EXPECT_THROW(count_bytes(HXR_F32, Shape{HXR_UNKNOWN}), Error);
}

TEST(LoopNest, MergesOnlyAxesThatEveryOperandWalksAsOne) {
  const Shape shape{2, 1, 3, 4};
  const sdk::LoopNest<2> nest(shape, {Shape{12, 12, 4, 1}, Shape{1, 0, 0, 0}});
  ASSERT_EQ(nest.loops().size(), 2);
  EXPECT_EQ(nest.loops()[1].count, 12);
  Shape first;
  Shape second;
  nest.for_each([&](const auto& at) {
    first.push_back(at[0]);
    second.push_back(at[1]);
  });
  ASSERT_EQ(first.size(), 24);
  EXPECT_EQ(first[17], 17);
  EXPECT_EQ(second[11], 0);
  EXPECT_EQ(second[12], 1);
}

TEST(Window, RangesAgreeWithTryingEveryTap) {
  constexpr int64_t kExtent = 7;
  for (const base::WindowAxis axis :
       {base::WindowAxis{3, 1, 1, 1, 1}, {3, 2, 2, 4, 0}, {1, 3, 1, 2, 2}, {9, 1, 1, 4, 4}}) {
    const int64_t count = axis.positions(kExtent);
    const base::Range inner = axis.inner_positions(kExtent, count);
    for (int64_t position = 0; position < count; ++position) {
      int64_t inside = 0;
      for (int64_t tap = 0; tap < axis.size; ++tap) {
        const int64_t cell = position * axis.stride + tap * axis.dilation - axis.before;
        inside += cell >= 0 && cell < kExtent ? 1 : 0;
      }
      EXPECT_EQ(axis.taps_within(position, {0, kExtent}).size(), inside);
      EXPECT_EQ(position >= inner.begin && position < inner.end, inside == axis.size);
    }
  }
}

TEST(Window, CeilModeDropsAWindowThatWouldStartInThePadding) {
  EXPECT_EQ((base::WindowAxis{2, 2}.positions(5, true)), 3);
  EXPECT_EQ((base::WindowAxis{2, 2, 1, 1, 1}.positions(5, true)), 3);  // Not 4: that starts at 5.
  EXPECT_THROW((base::WindowAxis{3}.positions(2)), Error);
}

TEST(Slice, TakesTheExtremeIntegersAsOpenEnds) {
  const base::SliceAxis reversed = base::slice_axis(5, INT64_MAX, INT64_MIN, -2);
  EXPECT_EQ(reversed.first, 4);
  EXPECT_EQ(reversed.count, 3);
  EXPECT_EQ(base::slice_axis(5, -2, INT64_MAX, INT64_MAX).count, 1);
  EXPECT_EQ(base::slice_axis(5, 3, 1, 1).count, 0);
}

}  // namespace
}  // namespace hexrun
