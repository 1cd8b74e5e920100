// Winograd's transforms against the direct convolution and the published matrices, the outlier
// guard, and the cost model.
#include "cpu/winograd/cost_model.hpp"
#include "cpu/winograd/weights.hpp"
#include "plugins/cpu/fixtures.hpp"

namespace hexrun::cpu {
namespace {

using ::testing::DoubleNear;
using ::testing::Pointwise;

/// The elements in a row of a transformed tile, which is whole vectors on any instruction set.
constexpr int64_t kRow = 64;

const WinogradKernel& winograd_named(const Kernels& kernels, std::string_view name) {
  return *std::ranges::find(kernels.winograd->rows, name, &WinogradKernel::name);
}

/// One tile, with a filter for each channel, so that the sum over channels has a single term.
struct TileHarness {
  TileHarness(const WinogradKernel& row, int64_t channel_count)
      : kernel(row),
        height(row.y.tile_size),
        width(row.x.tile_size),
        taps(row.y.filter_size * row.x.filter_size),
        channels(channel_count),
        image(TypedArray::seeded(row.dtype, row.positions() * channels, 1)),
        filters(TypedArray::seeded(row.dtype, taps * kRow, 2, 227)),
        v(row.dtype, row.positions() * kRow),
        u(row.dtype, row.matrices() * kRow),
        tile{image.address(), {width * channels, channels}, {0, 0}, {height, width},
             channels,        {v.address(), kRow}} {}

  /// Returns whether the tile is uniform.
  bool transform() {
    for (int64_t x = 0; x < kernel.x.weights; ++x) {
      kernel.transform_weights(x, kRow, {filters.address(), kRow},
                               {u.address(x * kernel.y.weights * kRow), kRow});
    }
    const std::vector<float> shares(kRow, 1);
    return kernel.transform_input(tile, shares.data());
  }

  /// Returns the first `outputs` of the tile, as [y][x][channel], times 2 and plus a bias of 0.5.
  std::vector<double> finish(Extent outputs) {
    const bool is_float = kernel.dtype == HXR_F32;
    TypedArray m(is_float ? HXR_F32 : HXR_I32, v.size());
    const std::vector<double> inputs = v.values();
    const std::vector<double> weights = u.values();
    for (int64_t i = 0; i < m.size(); ++i) {
      m.set(i,
            inputs[i] * weights[kernel.matrix_at(i / kRow) * kRow + i % kRow] * (is_float ? 2 : 1));
    }
    const std::vector<float> bias(kRow, 0.5F);
    const std::vector<float> scales(kRow, 8);
    TypedArray y(HXR_F32, outputs.rows * outputs.columns * channels);
    kernel.transform_output({y.address(),
                             {outputs.columns * channels, channels},
                             {},
                             outputs,
                             channels,
                             {m.address(), kRow}},
                            {bias.data(), scales.data(), 0.25F}, {});
    return y.values();
  }

  std::vector<double> direct(Extent outputs) {
    const std::vector<double> d = image.values();
    const std::vector<double> g = filters.values();
    std::vector<double> y;
    for (int64_t i = 0; i < outputs.rows * outputs.columns * channels; ++i) {
      double sum = 0;
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t row =
            i / channels / outputs.columns * kernel.y.stride + tap / kernel.x.filter_size;
        const int64_t column =
            i / channels % outputs.columns * kernel.x.stride + tap % kernel.x.filter_size;
        if (row >= tile.begin.rows && row < tile.end.rows && column >= tile.begin.columns &&
            column < tile.end.columns) {
          sum += d[(row * width + column) * channels + i % channels] * g[tap * kRow + i % channels];
        }
      }
      y.push_back(2 * sum + 0.5);
    }
    return y;
  }

  const WinogradKernel& kernel;
  int64_t height;
  int64_t width;
  int64_t taps;
  int64_t channels;
  TypedArray image;
  TypedArray filters;
  TypedArray v;
  TypedArray u;
  WinogradTile tile;
};

TEST_P(EachSet, WinogradAgreesWithTheDirectConvolution) {
  for (const WinogradKernel& kernel : kernels().winograd->rows) {
    // The manual allows 1e-5 of a window's size, which here is at most twice its number of taps.
    const auto taps = static_cast<double>(kernel.y.filter_size * kernel.x.filter_size);
    const double tolerance = kernel.dtype == HXR_F32 ? 1e-5 * 2 * taps : 0;
    const Extent all{kernel.y.output_size(), kernel.x.output_size()};
    for (const int64_t channels : {int64_t{2}, 2 * kernels().lanes, 2 * kernels().lanes + 2}) {
      SCOPED_TRACE(text(kernel.name, " on ", channels, " channels"));
      TileHarness whole(kernel, channels);
      whole.transform();
      EXPECT_THAT(whole.finish(all), Pointwise(DoubleNear(tolerance), whole.direct(all)));

      TileHarness edge(kernel, channels);
      edge.tile.begin = kernel.is_one_axis() ? Extent{0, 1} : Extent{1, 0};
      edge.tile.end.columns -= 2;
      edge.transform();
      const Extent fewer{all.rows, all.columns - 1};
      EXPECT_THAT(edge.finish(fewer), Pointwise(DoubleNear(tolerance), edge.direct(fewer)));
    }
  }
}

using SixBySix = std::array<std::array<double, 6>, 6>;

/// A single 1 at (y, x) is transformed into the outer product of columns y and x of B^T.
void expect_input_matrix(const WinogradKernel& kernel, const SixBySix& b_transposed) {
  for (int64_t one = 0; one < 36; ++one) {
    TileHarness harness(kernel, 2);
    for (int64_t i = 0; i < harness.image.size(); ++i) {
      harness.image.set(i, i == 2 * one ? 1 : 0);
    }
    harness.transform();
    const std::vector<double> v = harness.v.values();
    for (int64_t position = 0; position < 36; ++position) {
      const double wanted =
          b_transposed[position % 6][one / 6] * b_transposed[position / 6][one % 6];
      ASSERT_NEAR(v[position * kRow], wanted, 4 * kF32Roundoff * std::abs(wanted)) << kernel.name;
    }
  }
}

TEST_P(EachSet, WinogradsInputTransformsAreTheMatricesThatTheirHeadersShow) {
  expect_input_matrix(winograd_named(kernels(), "F(4x4, 3x3)"),
                      {{{1, 0, -97.0 / 36, 0, 1, 0},
                        {0, -1.5, -2.25, 2.0 / 3, 1, 0},
                        {0, 1.5, -2.25, -2.0 / 3, 1, 0},
                        {0, -2.0 / 3, -4.0 / 9, 1.5, 1, 0},
                        {0, 2.0 / 3, -4.0 / 9, -1.5, 1, 0},
                        {0, 1, 0, -97.0 / 36, 0, 1}}});
  expect_input_matrix(winograd_named(kernels(), "int16 F(4x4, 3x3)"), {{{4, 0, -5, 0, 1, 0},
                                                                        {0, -4, -4, 1, 1, 0},
                                                                        {0, 4, -4, -1, 1, 0},
                                                                        {0, -2, -1, 2, 1, 0},
                                                                        {0, 2, -1, -2, 1, 0},
                                                                        {0, 4, 0, -5, 0, 1}}});
}

/// The guard's verdict on an F(4x4, 3x3) tile whose pixel (y, x) is `value_at(y, x)`.
OutputMask spoilt_outputs(const Kernels& kernels, float (*value_at)(int64_t, int64_t)) {
  TileHarness harness(winograd_named(kernels, "F(4x4, 3x3)"), 2);
  for (int64_t i = 0; i < harness.image.size(); ++i) {
    harness.image.set(i, value_at(i / 2 / 6, i / 2 % 6));
  }
  const bool is_uniform = harness.transform();
  const ChannelShares shares{std::vector<float>(kRow, 0.5F)};
  return OutlierGuard(*kernels.winograd, harness.kernel, shares)
      .spoilt_outputs(harness.tile, is_uniform, {4, 4});
}

TEST_P(EachSet, TheOutlierGuardKeepsOnlyWhatIsAccurate) {
  constexpr OutputMask kNone{};
  constexpr OutputMask kAll{0xF, 0xF, 0xF, 0xF};
  EXPECT_EQ(spoilt_outputs(kernels(), [](int64_t, int64_t) { return 1.0F; }), kNone);
  EXPECT_EQ(spoilt_outputs(kernels(), [](int64_t, int64_t) { return 0.0F; }), kNone);
  EXPECT_EQ(spoilt_outputs(kernels(), [](int64_t y, int64_t x) { return y + x == 0 ? 1e6F : 1; }),
            kAll);
  EXPECT_EQ(spoilt_outputs(kernels(), [](int64_t y, int64_t x) { return y + x == 10 ? NAN : 1; }),
            kAll);
  // Only the windows of the first column of outputs are all zeros.
  EXPECT_EQ(spoilt_outputs(kernels(), [](int64_t, int64_t x) { return x < 3 ? 0.0F : 1; }),
            (OutputMask{1, 1, 1, 1}));
}

TEST(WinogradWeights, FiltersThatCountOrArePrunedStayDirect) {
  TypedArray weights = TypedArray::seeded(HXR_F32, 4 * 8 * 9, 3);
  const FilterView source{weights.floats(), {0, 1, 2, 3, 4, 5, 6, 7, 8}, 8, 9, 4, 72};
  const std::vector<float> shares = channel_shares(source, 4).main;
  EXPECT_NEAR(std::accumulate(shares.begin(), shares.end(), 0.0), 1, 1e-6);

  for (int64_t i = 0; i < weights.size(); i += 2) {
    weights.set(i, 0);
  }
  EXPECT_THAT(channel_shares(source, 4).main, ::testing::IsEmpty());
  std::fill_n(weights.floats(), weights.size(), 1);
  EXPECT_THAT(channel_shares(source, 4).main, ::testing::IsEmpty());
}

TEST(WinogradWeights, Int16IsExactUpToItsLimits) {
  // 227 x 144 fits 16 bits, and 228 x 144 does not.
  EXPECT_TRUE(is_exact_in_int16(std::vector<int16_t>{227, -227}, 1));
  EXPECT_FALSE(is_exact_in_int16(std::vector<int16_t>{0, -228}, 1));
  // 255 x 128 x 1028 is under 2^25, and 255 x 128 x 1029 is not. Each output has its own sum.
  EXPECT_TRUE(is_exact_in_int16(std::vector<int16_t>(2 * 1028, -128), 2));
  EXPECT_FALSE(is_exact_in_int16(std::vector<int16_t>(1029, -128), 1));
}

std::string_view chosen_winograd(const ConvolutionSize& size, WindowAxis axis = {3},
                                 double direct_speedup = 1) {
  constexpr GemmKernel kAvx2{.weight_type = HXR_F32, .kr = 1, .n_multiple = 8};
  const WinogradKernel* kernel =
      choose_winograd(*plain_kernels().winograd, kAvx2, {axis, axis}, size, direct_speedup);
  return kernel != nullptr ? kernel->name : "direct";
}

TEST(WinogradCostModel, SmallerImagesTakeSmallerTiles) {
  EXPECT_EQ(chosen_winograd({64, 64, 1, {240, 240}}), "F(6x6, 3x3)");
  EXPECT_EQ(chosen_winograd({128, 128, 1, {28, 28}}), "F(4x4, 3x3)");
  EXPECT_EQ(chosen_winograd({512, 512, 1, {8, 8}}), "F(2x2, 3x3)");
  EXPECT_EQ(chosen_winograd({512, 512, 1, {1, 1}}), "direct");
}

TEST(WinogradCostModel, LargerAndDilatedWindowsHaveForms) {
  const ConvolutionSize large{64, 64, 1, {240, 240}};
  EXPECT_EQ(chosen_winograd(large, {.size = 3, .dilation = 2}), "F(6x6, 3x3)");
  EXPECT_EQ(chosen_winograd(large, {.size = 5}), "F(4x4, 5x5)");
}

TEST(WinogradCostModel, StrideTwoMustRepayItsMemory) {
  const WindowAxis halving{.size = 3, .stride = 2};
  EXPECT_EQ(chosen_winograd({64, 128, 1, {40, 40}}, halving), "F(5x5, 3x3) at stride 2");
  EXPECT_EQ(chosen_winograd({128, 256, 1, {20, 20}}, halving), "direct");
}

TEST(WinogradCostModel, WhatCannotGainStaysDirect) {
  const ConvolutionSize large{64, 64, 1, {240, 240}};
  EXPECT_EQ(chosen_winograd({3, 8, 1, {240, 240}}), "direct");
  EXPECT_EQ(chosen_winograd(large, {.size = 3, .stride = 3}), "direct");
  EXPECT_EQ(chosen_winograd(large, {.size = 9}), "direct");
  // At this dilation each tile would have one output.
  EXPECT_EQ(chosen_winograd({64, 64, 1, {33, 33}}, {.size = 3, .dilation = 36}), "direct");
  // No tile saves more than 324 / 64 of the multiplies.
  EXPECT_EQ(chosen_winograd(large, {.size = 3}, /*direct_speedup=*/5.1), "direct");
}

}  // namespace
}  // namespace hexrun::cpu
