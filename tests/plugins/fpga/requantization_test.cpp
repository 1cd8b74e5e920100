// The fixed-point constants against the real arithmetic that they stand for.
#include <gtest/gtest.h>

#include "fpga/compiler/quantization.hpp"

namespace hexrun::fpga {
namespace {

TEST(Requantize, IsWithinHalfAStepOfTheRealResult) {
  const Requantization wanted{.output = {0.05F, -7}, .residual = {0.02F, 11}};
  constexpr double kScale = 3.1e-4;
  constexpr double kBias = 0.37;
  const hxr::Channel channel = wanted.channel(kScale, kBias).value();
  for (int64_t sum = -15'000; sum < 15'000; sum += 97) {
    for (const int64_t residual : {-128, 0, 127}) {
      // This is the formula of rtl/hxr.sv.
      const int64_t fixed = (sum * channel.multiplier >> channel.shift) + channel.offset +
                            residual * wanted.residual_scale().value();
      const double real = (sum * kScale + kBias + (residual - 11) * 0.02) / 0.05 - 7;
      // The residual's scale is rounded to 2^-13, over at most 139 steps.
      ASSERT_NEAR(fixed >> hxr::kFractionBits, real, 0.5 + 140.0 / 8192) << sum;
    }
  }
}

TEST(Requantize, RefusesAFactorThatNeedsMoreThan17Bits) {
  const auto accepts = [](double factor) {
    return Requantization().channel(factor / (1 << hxr::kFractionBits), 0).has_value();
  };
  EXPECT_TRUE(accepts((1 << 17) - 2));
  EXPECT_TRUE(accepts((1 << 17) - 1));
  EXPECT_FALSE(accepts(1 << 17));
  EXPECT_FALSE(accepts(NAN));
}

TEST(Requantize, ARangeIsWidenedToHoldZero) {
  EXPECT_EQ(quantization_for_range(100, 255), (Quantization{1, -128}));
  EXPECT_EQ(quantization_for_range(-510, -2), (Quantization{2, 127}));
  EXPECT_EQ(quantization_for_range(0, 0), (Quantization{1, -128}));
}

}  // namespace
}  // namespace hexrun::fpga
