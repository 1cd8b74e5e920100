#include "hexrun/sdk/view.hpp"

#include <gmock/gmock.h>

namespace hexrun::sdk {
namespace {

using ::testing::ElementsAre;

const View kImage = View::dense(0, Shape{2, 8, 3, 5}, channels_last(4));

TEST(View, ChannelsLastIsAChoiceOfStrides) {
  EXPECT_THAT(kImage.strides, ElementsAre(120, 1, 40, 8));
  EXPECT_THAT(kImage.order(), ElementsAre(0, 2, 3, 1));
  EXPECT_TRUE(kImage.sliced(1, 2, 3).follows(channels_last(4)));
  EXPECT_FALSE(kImage.sliced(1, 0, 4, 2).follows(channels_last(4)));
  EXPECT_FALSE(kImage.follows(row_major(4)));
}

TEST(View, ReshapesWithoutACopyOnlyWithinContiguousAxes) {
  EXPECT_THAT(kImage.reshaped(Shape{2, 8, 15}).value().strides, ElementsAre(120, 1, 8));
  EXPECT_THAT(kImage.reshaped(Shape{2, 2, 4, 15}).value().strides, ElementsAre(120, 4, 1, 8));
  EXPECT_EQ(kImage.reshaped(Shape{2, 120}), std::nullopt);
  EXPECT_EQ(kImage.sliced(3, 0, 4).reshaped(Shape{2, 8, 12}), std::nullopt);
}

TEST(TensorView, OfALaterHostsTensorClaimsOnlyWhatItCopied) {
  const hxr_tensor longer{.struct_size = sizeof(hxr_tensor) + 8};
  EXPECT_EQ(TensorView(longer).struct_size, sizeof(hxr_tensor));
}

}  // namespace
}  // namespace hexrun::sdk
