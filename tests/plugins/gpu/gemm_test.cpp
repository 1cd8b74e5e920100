// The GEMM's tiles and split-K, and the convolutions that are planned on it.
#include "gpu/ops/gemm.hpp"

#include "plugins/gpu/partition_fixture.hpp"

namespace hexrun::gpu {
namespace {

using ::testing::ElementsAre;
using ::testing::StartsWith;

class GpuGemm : public PartitionFixture {
 protected:
  /// An output position, the input position that it reads, and the offset of the weight it uses.
  using Term = std::array<int64_t, 3>;

  /// Follows the Params of a plan's dispatches along x as the shader does, for a single channel.
  /// Counts in `writes` how often each output is stored.
  static std::multiset<Term> terms_of(const Plan& made, std::vector<int>& writes) {
    std::multiset<Term> terms;
    for (size_t dispatch = 0; dispatch < made.dispatches.size(); ++dispatch) {
      const Params params = params_of(made, dispatch);
      const Window& window = params.window_x;
      const TensorDesc& weights = params.inputs[SLOT_B];
      for (int x = 0; x < params.extents.x; ++x) {
        const int output = params.result.offset + x * params.result.strides.x;
        ++writes.at(output);
        for (int tap = 0; tap < window.taps; ++tap) {
          const int input = x * window.stride + tap * window.dilation - window.pad_begin;
          if (input >= 0 && input < window.input_size) {
            terms.insert({output, input, weights.offset + tap * weights.strides.x});
          }
        }
      }
    }
    return terms;
  }

  /// Compares the plan with the definition: input i times tap t is added to output
  /// i * stride + t * dilation - pad.
  void expect_transposed_terms(int64_t taps, int64_t stride, int64_t dilation, int64_t pad) {
    constexpr int64_t kInputs = 4;
    const int64_t outputs = (kInputs - 1) * stride + (taps - 1) * dilation + 1 - pad;
    std::multiset<Term> expected;
    for (int64_t input = 0; input < kInputs; ++input) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        if (const int64_t output = input * stride + tap * dilation - pad; output >= 0) {
          expected.insert({output, input, tap});
        }
      }
    }
    const Value y = graph.op(
        "conv_transpose",
        {graph.input({1, 1, kInputs}), graph.zeros({1, 1, taps}),
         graph.constant({2}, Shape{pad, 0})},
        {1, 1, outputs},
        {{"strides", Shape{stride}}, {"dilations", Shape{dilation}}, {"groups", int64_t{1}}});
    std::vector<int> writes(outputs);
    EXPECT_EQ(terms_of(plan({y}), writes), expected);
    EXPECT_THAT(writes, ::testing::Each(1));
  }
};

TEST_F(GpuGemm, TheTilesCoverSizesBelowAtAndAboveEachTile) {
  options.limits.resident_workgroups = 1;
  std::set<std::string_view> used;
  for (const GemmTile& size : kGemmTiles) {
    for (const int64_t m : {size.m - 1, size.m, size.m + 1}) {
      for (const int64_t n : {size.n - 1, size.n, size.n + 1}) {
        SCOPED_TRACE(text("M = ", m, ", N = ", n));
        const Plan made = plan({matmul(m, n, 16)});
        ASSERT_EQ(made.dispatches.size(), 1U);
        const PlannedDispatch& dispatch = made.dispatches[0];
        const auto* tile = std::ranges::find(kGemmTiles, dispatch.shader, &GemmTile::shader);
        ASSERT_NE(tile, kGemmTiles.end());
        used.insert(tile->shader);

        int64_t tiles = 0;
        for (int64_t row = 0; row < m; row += tile->m) {
          for (int64_t column = 0; column < n; column += tile->n) {
            ++tiles;
          }
        }
        const Params params = params_of(made, 0);
        EXPECT_THAT(dispatch.workgroups, ElementsAre(tiles, 1));
        EXPECT_EQ(params.num_items, tiles);
        EXPECT_EQ(params.extents.x, m);
        EXPECT_EQ(params.extents.channel, n);
        EXPECT_EQ(params.result.is_vectorized != 0, n % 4 == 0);
      }
    }
  }
  EXPECT_EQ(used.size(), kGemmTiles.size()) << "some tile is never chosen";
}

TEST_F(GpuGemm, AResultOfExactlyOneTileGetsThatTile) {
  options.limits.resident_workgroups = 1;
  for (const GemmTile& tile : kGemmTiles) {
    EXPECT_THAT(shaders_of(plan({matmul(tile.m, tile.n, 64)})), ElementsAre(tile.shader));
  }
}

TEST_F(GpuGemm, TheSlicesOfKCoverItAndNoneIsEmpty) {
  for (const int64_t resident : {1, 48, 384}) {
    options.limits.resident_workgroups = resident;
    for (const int64_t k_vec4s : {1, 3, 4, 5, 31, 32, 33, 127, 128, 129, 1151, 1152, 1153, 9000}) {
      SCOPED_TRACE(text(resident, " workgroups, ", k_vec4s, " vec4s"));
      const GemmConfig config = choose_gemm_config({1, 49, 64, k_vec4s, true}, options.limits);
      EXPECT_EQ(config.slice_vec4s % 4, 0);
      EXPECT_LE(config.slice_vec4s, 1152);
      EXPECT_GE(config.num_slices * config.slice_vec4s, k_vec4s);
      EXPECT_LT((config.num_slices - 1) * config.slice_vec4s, k_vec4s);
    }
  }
}

TEST_F(GpuGemm, KIsSplitToFillALargeDeviceAndTheSumAppliesThePostOps) {
  options.limits.resident_workgroups = 1;
  EXPECT_THAT(shaders_of(plan({relu(matmul(49, 64, 2048))})), ElementsAre(StartsWith("gemm_")));

  options.limits.resident_workgroups = 384;
  options.fp16 = true;
  const Plan made = plan({relu(matmul(49, 64, 2048))});
  ASSERT_THAT(shaders_of(made), ElementsAre(StartsWith("gemm_"), "reduce"));
  const Params gemm = params_of(made, 0);
  const Params sum = params_of(made, 1);
  EXPECT_EQ(gemm.num_post_ops, 0);
  EXPECT_EQ(gemm.result.storage, STORAGE_F32);
  EXPECT_EQ(gemm.extents.outer * gemm.split_k_vec4s * 4, 2048);
  EXPECT_EQ(sum.extents.outer, gemm.extents.outer);
  EXPECT_EQ(sum.mode, OP_ADD);
  EXPECT_EQ(sum.num_post_ops, 1);
}

TEST_F(GpuGemm, AKOver4608IsSplitEvenOnABusyDevice) {
  options.limits.resident_workgroups = 1;
  EXPECT_THAT(shaders_of(plan({matmul(128, 64, 4607)})), ElementsAre("gemm_128x64"));
  EXPECT_THAT(shaders_of(plan({matmul(128, 64, 4608)})), ElementsAre("gemm_128x64"));
  EXPECT_THAT(shaders_of(plan({matmul(128, 64, 4609)})), ElementsAre("gemm_128x64", "reduce"));
}

TEST_F(GpuGemm, ABatchThatSharesItsWeightsIsOneTallGemm) {
  const Value a = graph.input({5, 7, 8});
  const Params shared =
      params_of(plan({graph.op("matmul", {a, graph.zeros({8, 4})}, {5, 7, 4})}), 0);
  EXPECT_EQ(shared.num_items, 1);
  const Params apart =
      params_of(plan({graph.op("matmul", {a, graph.input({5, 8, 4})}, {5, 7, 4})}), 0);
  EXPECT_EQ(apart.extents.group, 5);
  EXPECT_EQ(apart.num_items, 5);
}

TEST_F(GpuGemm, ADepthwiseConvolutionSlidesAWindowWithItsGroupsAsChannels) {
  const Plan made = plan({conv(graph.input({1, 12, 5, 5}), graph.zeros({12, 1, 3, 3}), {}, 12)});
  EXPECT_EQ(made.dispatches.at(0).shader, "sliding_window");
  const Params params = params_of(made, 0);
  EXPECT_EQ(params.mode, MODE_DEPTHWISE);
  EXPECT_EQ(params.extents.channel, 12);
  EXPECT_EQ(params.num_items, 3 * 3 * 3);
  EXPECT_EQ(params.inputs[SLOT_B].is_vectorized, 1);
}

TEST_F(GpuGemm, ThePhasesOfATransposedConvolutionHaveExactlyItsTerms) {
  for (const int64_t taps : {1, 2, 3, 5}) {
    for (const int64_t stride : {1, 2, 3, 4}) {
      for (const int64_t dilation : {1, 2, 3}) {
        for (const int64_t pad : {-1, 0, 2}) {
          SCOPED_TRACE(
              text(taps, " taps, stride ", stride, ", dilation ", dilation, ", pad ", pad));
          expect_transposed_terms(taps, stride, dilation, pad);
        }
      }
    }
  }
}

}  // namespace
}  // namespace hexrun::gpu
