// The GEMM's tiles and split-K, and the convolutions that are planned on it.
#include "gpu/ops/gemm.hpp"

#include <cmath>

#include "plugins/gpu/partition_fixture.hpp"

namespace hexrun::gpu {
namespace {

using ::testing::ElementsAre;
using ::testing::StartsWith;

class GpuGemm : public PartitionFixture {
 protected:
  /// Returns hints that take the candidate of this name, as a winner of tuning is taken.
  static PlanHints choosing(const std::string& name) {
    return {.choose = [name](const Choice& choice) -> size_t {
      const auto found = std::ranges::find(choice.candidates, name);
      return found != choice.candidates.end() ? found - choice.candidates.begin() : 0;
    }};
  }

  /// An output position, the input position that it reads, and the offset of the weight it uses.
  using Term = std::array<int64_t, 3>;

  /// Follows the parameters of a plan's dispatches along x as the shader does, for a single
  /// channel. Counts in `writes` how often each output is stored.
  static std::multiset<Term> terms_of(const Plan& made, std::vector<int>& writes) {
    std::multiset<Term> terms;
    Window border{};  // Where the input lies in its padded copy.
    for (size_t dispatch = 0; dispatch < made.dispatches.size(); ++dispatch) {
      if (variant_of(made, dispatch).shader == "pad_image") {
        border = params_of<Windows>(made, dispatch).x;
        continue;
      }
      const Launch launch = launch_of(made, dispatch);
      const Window window = params_of<GemmParams>(made, dispatch).window.x;
      const TensorDesc& weights = launch.inputs[SLOT_B];
      for (int x = 0; x < launch.extents.x; ++x) {
        const int output = launch.result.offset + x * launch.result.strides.x;
        ++writes.at(output);
        for (int tap = 0; tap < window.taps; ++tap) {
          const int input =
              x * window.stride + tap * window.dilation - window.pad_begin - border.pad_begin;
          if (input >= 0 && input < border.input_size) {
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
        {graph.input({1, 1, kInputs}), graph.input({1, 1, taps}),
         graph.constant({2}, Shape{pad, 0})},
        {1, 1, outputs},
        {{"strides", Shape{stride}}, {"dilations", Shape{dilation}}, {"groups", int64_t{1}}});
    std::vector<int> writes(outputs);
    EXPECT_EQ(terms_of(plan({y}), writes), expected);
    EXPECT_THAT(writes, ::testing::Each(1));
  }
};

TEST_F(GpuGemm, EveryCandidateCoversSizesBelowAtAndAboveItsTile) {
  options.limits.resident_workgroups = 1;
  options.limits.max_workgroup_size = 256;
  options.limits.max_shared_bytes = 32768;
  for (size_t family = 0; family < kFamilyNames.size(); ++family) {
    options.limits.family = static_cast<Family>(family);
    for (const GemmTile& tile : gemm_tiles(options.limits, ARITHMETIC_F32)) {
      for (const auto& [extra, tiles] : {std::pair(-1, 1), std::pair(0, 1), std::pair(1, 4)}) {
        SCOPED_TRACE(text(kFamilyNames[family], " ", tile.label(ARITHMETIC_F32), " + ", extra));
        const Plan made = plan({matmul(tile.m + extra, tile.n + extra, 16)},
                               choosing(tile.label(ARITHMETIC_F32)));
        ASSERT_THAT(labels_of(made), ElementsAre(tile.label(ARITHMETIC_F32)));
        EXPECT_EQ(made.dispatches[0].workgroups, tiles);
        EXPECT_EQ(variant_of(made, 0).workgroup_size * tile.mr * tile.nr, tile.m * tile.n);
        EXPECT_EQ(constant_of(made, 0, "RESULT_WIDTH", 4), extra == 0 ? 4 : 1);
        EXPECT_EQ(constant_of(made, 0, "WIDTH_1"), 4) << "the rows of the weights are padded";
      }
    }
  }
}

TEST_F(GpuGemm, EveryFamilyHasATileWithinTheLeastLimitsOfVulkan) {
  for (size_t family = 0; family < kFamilyNames.size(); ++family) {
    options.limits.family = static_cast<Family>(family);
    for (const int arithmetic : {ARITHMETIC_F32, ARITHMETIC_F16, ARITHMETIC_I8}) {
      const std::vector<GemmTile> tiles = gemm_tiles(options.limits, arithmetic);
      ASSERT_FALSE(tiles.empty()) << kFamilyNames[family];
      EXPECT_LE(std::ranges::max(tiles, {}, &GemmTile::threads).threads, 128);
    }
  }
}

TEST_F(GpuGemm, NoTileHasALoopThatIsTooLongForTheShadersRepeat) {
  options.limits.max_workgroup_size = 1024;
  options.limits.max_shared_bytes = 65536;
  for (size_t family = 0; family < kFamilyNames.size(); ++family) {
    options.limits.family = static_cast<Family>(family);
    for (const int arithmetic : {ARITHMETIC_F32, ARITHMETIC_F16, ARITHMETIC_I8}) {
      for (const GemmTile& tile : gemm_tiles(options.limits, arithmetic)) {
        const int lines = 4 * tile.quads >> arithmetic;
        const int loads = std::max(tile.m, tile.n) * tile.quads / tile.threads;
        EXPECT_LE(std::max({lines, loads, tile.mr * tile.nr / 4}), 16) << tile.label(arithmetic);
      }
    }
  }
}

TEST_F(GpuGemm, LargeWeightsTake16BitsOnlyIfThatChangesNone) {
  const auto storage_with = [&](float last) {
    std::vector<float> weights(256 * 256, 0.5F);
    weights.back() = last;
    const Value b = graph.constant({256, 256}, weights);
    const Value y = graph.op("matmul", {graph.input({1, 256}), b}, {1, 256});
    return compile({y}).weights().at(b).storage;
  };
  options.limits.features = kFp16Storage;
  EXPECT_EQ(storage_with(0x1.02p100F), STORAGE_BF16);
  EXPECT_EQ(storage_with(0x1.004p0F), STORAGE_F16);
  EXPECT_EQ(storage_with(0x1.002p0F), STORAGE_F32);
}

TEST_F(GpuGemm, TheFormFollowsTheRowsTheFamilyAndTheFeatures) {
  const auto variant = [&](int64_t m) { return variant_of(plan({matmul(m, 1024, 64)}), 0); };
  EXPECT_EQ(variant(1).shader, "linear");
  EXPECT_EQ(variant_of(plan({matmul(1, 1023, 64)}), 0).shader, "gemv");
  EXPECT_EQ(variant(512).shader, "gemm");
  options.limits.family = Family::kMali;
  EXPECT_EQ(variant(512).shader, "gemm_direct");

  options.limits.features = kFp16Storage | kFp16Arithmetic | kSubgroups | kCooperativeMatrix;
  options.limits.subgroup_size = 32;
  options.limits.matrix = {16, 16, 16};
  options.limits.max_shared_bytes = 32768;
  EXPECT_EQ(variant(512).features, 0U) << "fp32 stays fp32";
  options.fp16 = true;
  EXPECT_EQ(variant(512).shader, "gemm_matrix");
  options.limits.features = kFp16Storage | kFp16Arithmetic;
  EXPECT_EQ(variant(512).features, 0U) << "Mali has no mixed-precision multiply-add";
  options.limits.family = Family::kRdna;
  EXPECT_EQ(variant(512).features, kFp16Arithmetic);
}

TEST_F(GpuGemm, ATileThatTheDriverRefusedIsPassedOver) {
  const Value y = matmul(512, 512, 16);
  const std::string first = labels_of(plan({y})).at(0);
  EXPECT_THAT(labels_of(plan({y}, {.refused = {first}})), ElementsAre(::testing::Ne(first)));
}

TEST_F(GpuGemm, WinogradGivesWayToTheDirectGemmIfTheDriverRefusesAnyOfItsShaders) {
  std::vector<float> weights(size_t{128} * 128 * 9);
  for (size_t i = 0; i < weights.size(); ++i) {
    weights[i] = std::sin(static_cast<float>(i + 1));
  }
  options.limits.resident_workgroups = 1;
  const Value y = conv(graph.input({1, 128, 34, 34}), graph.constant({128, 128, 3, 3}, weights));
  std::vector<std::string> labels = labels_of(plan({y}));
  labels.pop_back();  // This is the copy that lays out the output.
  ASSERT_THAT(labels, ::testing::Contains("winograd_repair"));
  for (const std::string& label : labels) {
    EXPECT_THAT(labels_of(plan({y}, {.refused = {label}})), ::testing::Each(::testing::Ne(label)));
  }
}

TEST_F(GpuGemm, WeightsWhosePaddingIsBeyondABindingAreDeclined) {
  options.limits.max_binding_bytes = 4096;
  EXPECT_NO_THROW(plan({matmul(1, 1, 256)}));
  EXPECT_THROW(plan({matmul(1, 1, 257)}), Error);
}

TEST_F(GpuGemm, TheSlicesOfKCoverItAndNoneIsEmpty) {
  for (const int64_t resident : {1, 48, 384}) {
    options.limits.resident_workgroups = resident;
    for (const int64_t quads : {1, 3, 4, 5, 31, 32, 33, 127, 128, 129, 1151, 1152, 1153, 9000}) {
      SCOPED_TRACE(text(resident, " workgroups, ", quads, " quads"));
      const Plan made = plan({matmul(49, 64, 4 * quads)});
      const int slice = params_of<GemmParams>(made, 0).slice_quads;
      const int slices = launch_of(made, 0).extents.outer;
      EXPECT_LE(slice, 1152);
      EXPECT_GE(slices * slice, quads);
      EXPECT_LT((slices - 1) * slice, quads);
    }
  }
}

TEST_F(GpuGemm, KIsSplitToFillALargeDeviceAndTheSumAppliesThePostOps) {
  options.limits.resident_workgroups = 1;
  EXPECT_THAT(labels_of(plan({relu(matmul(49, 64, 2048))})), ElementsAre(StartsWith("gemm_")));

  options.limits.resident_workgroups = 384;
  options.fp16 = true;
  const Plan made = plan({relu(matmul(49, 64, 2048))});
  ASSERT_THAT(labels_of(made), ElementsAre(StartsWith("gemm_"), "reduce"));
  const int slices = launch_of(made, 0).extents.outer;
  EXPECT_EQ(constant_of(made, 0, "NUM_POST_OPS"), 0);
  EXPECT_EQ(constant_of(made, 0, "RESULT_STORAGE"), STORAGE_F32);
  EXPECT_EQ(slices * params_of<GemmParams>(made, 0).slice_stride * 4, 2048);
  EXPECT_EQ(params_of<RowParams>(made, 1).row_length, slices);
  EXPECT_EQ(constant_of(made, 1, "OPCODE"), OP_ADD);
  EXPECT_EQ(constant_of(made, 1, "NUM_POST_OPS"), 1);
}

TEST_F(GpuGemm, AKOver4608IsSplitEvenOnABusyDevice) {
  options.limits.resident_workgroups = 1;
  EXPECT_THAT(labels_of(plan({matmul(64, 64, 4608)})), ElementsAre("gemm_64x64"));
  EXPECT_THAT(labels_of(plan({matmul(64, 64, 4609)})), ElementsAre("gemm_64x64", "reduce"));
}

TEST_F(GpuGemm, ABatchThatSharesItsWeightsIsOneTallGemm) {
  const Value a = graph.input({3, 20, 64});
  const auto launch = [&](Value b) {
    return launch_of(plan({graph.op("matmul", {a, b}, {3, 20, 32})}), 0);
  };
  EXPECT_EQ(launch(graph.zeros({64, 32})).num_items, 1);
  const Launch apart = launch(graph.input({3, 64, 32}));
  EXPECT_EQ(apart.extents.group, 3);
  EXPECT_EQ(apart.num_items, 3);
}

TEST_F(GpuGemm, ADepthwiseConvolutionHasItsGroupsAsChannelsAndSeveralOutputsAThread) {
  const Value y = conv(graph.input({1, 12, 5, 11}), graph.zeros({12, 1, 3, 3}), {}, 12);
  const Plan made = plan({y}, choosing("depthwise_4"));
  EXPECT_EQ(labels_of(made).at(0), "depthwise_4");
  EXPECT_EQ(launch_of(made, 0).extents.channel, 12);
  EXPECT_EQ(launch_of(made, 0).num_items, 3 * 3 * 3) << "3 rows, of 3 runs, of 3 vec4s";
  EXPECT_EQ(constant_of(made, 0, "WIDTH_1", 4), 4);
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
