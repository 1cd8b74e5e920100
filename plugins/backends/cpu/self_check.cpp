#include "cpu/self_check.hpp"

#include <bit>
#include <cmath>

#include "cpu/compute/packing.hpp"

namespace hexrun::cpu {
namespace {

/// No trial has more rows than this, nor more columns than a row's stride.
constexpr int64_t kMaxRows = 8;
constexpr int64_t kStride = 160;
constexpr int64_t kDepth = 5;

/// Exact in a float, and so are the sums of their products.
const std::vector<float>& samples() {
  static const std::vector<float> values = [] {
    std::vector<float> list(2 * kMaxRows * kStride);
    for (size_t i = 0; i < list.size(); ++i) {
      list[i] = static_cast<float>(i * 37 % 61) / 8 - 3;
    }
    return list;
  }();
  return values;
}

ConstRows sample_rows(int64_t offset = 0) { return {samples().data() + offset, kStride}; }

// Each trial runs one kernel, in the variant that `turn` picks, and writes to `out`.

/// The weights are packed by hand, since the packer uses the kernels that are on trial.
template <bool Pairs>
void try_gemm(const Kernels& kernels, Extent extent, int turn, Rows out) {
  constexpr int64_t kRows = 2 * kDepth;
  std::vector<float> packed(kRows * padded_columns(kernels, extent.columns));
  for (int64_t column = 0; column < extent.columns; ++column) {
    const int64_t first = column / kernels.panel_width * kernels.panel_width;
    const int64_t width =
        std::min(kernels.panel_width, padded_columns(kernels, extent.columns - first));
    for (int64_t row = 0; row < kRows; ++row) {
      packed[first * kRows + row * width + column - first] = samples()[row * kStride + column];
    }
  }
  // As pairs, the samples are large integers, and only a 1 in each half keeps their sums in range.
  const std::vector<float> ones(kStride, std::bit_cast<float>(0x0001'FFFF));
  std::array<const float*, 2 * kMaxRows> pieces{};
  for (size_t i = 0; i < pieces.size(); ++i) {
    pieces[i] = (Pairs ? ones : samples()).data() + i * 7;
  }
  const GemmBlock block{.pieces = pieces.data(),
                        .taps = 2,
                        .depth = kDepth,
                        .weights = packed.data(),
                        .panel_stride = kRows * kernels.panel_width,
                        .terms = {samples().data() + 5, samples().data(), 0x1p-14F},
                        .extent = extent,
                        .output = out,
                        .residual = turn % 2 == 0 ? sample_rows(3) : ConstRows(),
                        .bounds = {-20, 20}};
  Lookahead ahead;
  (Pairs ? kernels.gemm_pairs : kernels.gemm)(block, ahead);
}

void try_depthwise(const Kernels& kernels, Extent extent, int turn, Rows out) {
  constexpr int64_t kChannels = 17;
  kernels.depthwise[turn % kernels.depthwise.size()].run({.pixels = 3 * extent.rows,
                                                          .channels = kChannels,
                                                          .input = {samples().data(), kChannels},
                                                          .input_width = 30,
                                                          .input_row_step = 5,
                                                          .taps_down = 2,
                                                          .before = turn % 3,
                                                          .weights = samples().data() + 1,
                                                          .bias = samples().data() + 2,
                                                          .output = {out.data, kChannels},
                                                          .bounds = {-9, 9}});
}

/// The three transforms in turn, with a product that is done here.
void try_winograd(const Kernels& kernels, Extent extent, int turn, Rows out) {
  constexpr int64_t kChannels = 16;
  const WinogradKernels& transforms = kernels.winograd[turn % kernels.winograd.size()];
  const int64_t line = transforms.side * kChannels;
  std::vector<float> points(transforms.side * line);
  std::vector<float> weights(points.size());
  WinogradTile tile{.image = const_cast<float*>(samples().data()),
                    .steps = {kStride, kChannels},
                    .end = {extent.rows + 2, 8},
                    .channels = kChannels - turn % 2,
                    .points = {points.data(), kChannels}};
  transforms.inputs(tile);
  for (int64_t i = 0; i < transforms.side; ++i) {
    transforms.weights(i, kChannels, sample_rows(), {&weights[i * line], kChannels});
  }
  std::ranges::transform(points, weights, points.begin(), [&](float a, float b) {
    return transforms.takes_pairs
               ? std::bit_cast<float>(std::bit_cast<uint32_t>(a) + std::bit_cast<uint32_t>(b))
               : a * b / 1024;
  });
  tile.image = out.data;
  transforms.outputs(tile, {samples().data(), samples().data() + 1, 0x1p-25F}, {-2, 2});
}

void try_window(const Kernels& kernels, Extent extent, int turn, Rows out) {
  kernels.window({.kind = static_cast<WindowKind>(turn % 3),
                  .pixels = extent.rows,
                  .channels = extent.columns,
                  .taps = {2, 2},
                  .input = sample_rows(),
                  .tap_steps = {9, 4},
                  .weights = samples().data() + 1,
                  .weights_row_stride = 2 * extent.columns,
                  .bias = samples().data() + 2,
                  .scale = 0.25F,
                  .output = out,
                  .bounds = {-9, 9}});
}

void try_unary(const Kernels& kernels, Extent extent, int turn, Rows out) {
  const auto kind = static_cast<Unary::Kind>(turn % (Unary::kSqrt + 1));
  kernels.unary({kind, 0.25F, 0.5F}, extent, sample_rows(), out);
}

void try_binary(const Kernels& kernels, Extent extent, int turn, Rows out) {
  kernels.binary(static_cast<Binary>(turn % 7), extent, {sample_rows(), turn % 5 == 0},
                 {sample_rows(1), turn % 4 == 0}, out);
}

void try_transpose(const Kernels& kernels, Extent extent, int turn, Rows out) {
  if (turn % 2 == 0) {
    kernels.transpose(extent, {samples().data(), kMaxRows}, out);
  } else {
    kernels.transpose({extent.columns, 3}, sample_rows(), {out.data, 3});
  }
}

void try_reduce(const Kernels& kernels, Extent extent, int turn, Rows out) {
  const auto kind = static_cast<Reduction>(turn % 3);
  kernels.reduce_rows(kind, extent, sample_rows(), 0.5F, out.data);
  kernels.reduce_columns(kind, {extent.rows, std::min(extent.columns, kReducedColumns)},
                         sample_rows(), 0.5F, out.data + out.stride);
}

void try_blend(const Kernels& kernels, Extent extent, int /*turn*/, Rows out) {
  kernels.blend(0.25F, false, extent, sample_rows(), out);
  kernels.blend(0.75F, true, extent, sample_rows(1), out);
}

void try_softmax(const Kernels& kernels, Extent extent, int turn, Rows out) {
  kernels.softmax(extent, sample_rows(), 0.5F, turn % 2 == 0 ? sample_rows(1) : ConstRows(), out);
}

void try_layer_norm(const Kernels& kernels, Extent extent, int turn, Rows out) {
  kernels.layer_norm({1e-5F, turn % 2 == 0, samples().data(), samples().data() + 1}, extent,
                     sample_rows(), out);
}

void try_quantize(const Kernels& kernels, Extent extent, int turn, Rows out) {
  const Quantization bytes{0.02F, 100, static_cast<uint8_t>(turn % 2 * 0x80)};
  std::vector<uint8_t> stored(kMaxRows * kStride);
  kernels.quantize(bytes, extent, sample_rows(), {stored.data(), kStride});
  std::vector<int16_t> wide(stored.size());
  kernels.widen(bytes, extent, {stored.data(), kStride}, {wide.data(), kStride});
  kernels.dequantize(bytes, extent, {stored.data(), kStride}, out);
  std::transform(wide.begin(), wide.end(), out.data, out.data,
                 [](float a, float b) { return a + b; });
}

struct Trial {
  std::string_view kernel;
  void (*run)(const Kernels&, Extent, int, Rows);
};

constexpr std::array<Trial, 13> kTrials{{{"gemm", try_gemm<false>},
                                         {"gemm_pairs", try_gemm<true>},
                                         {"depthwise", try_depthwise},
                                         {"winograd", try_winograd},
                                         {"blend", try_blend},
                                         {"window", try_window},
                                         {"unary", try_unary},
                                         {"binary", try_binary},
                                         {"softmax", try_softmax},
                                         {"layer_norm", try_layer_norm},
                                         {"quantize", try_quantize},
                                         {"transpose", try_transpose},
                                         {"reduce", try_reduce}}};

bool agree(float a, float b) {
  return a == b || (std::isnan(a) && std::isnan(b)) ||
         std::abs(a - b) <= 1e-5F * (std::abs(b) + 0.1F);
}

}  // namespace

std::optional<std::string_view> first_faulty_kernel(const Kernels& tried, const Kernels& plain) {
  for (const Trial& trial : kTrials) {
    int turn = 0;
    for (int64_t rows = 1; rows <= std::min(tried.tile_rows, plain.tile_rows); ++rows) {
      for (const int64_t columns :
           {tried.lanes - 1, tried.lanes + 1, tried.panel_width - tried.lanes, tried.panel_width,
            2 * tried.panel_width + 3}) {
        // All of the output is compared, so a write beyond the extent shows too.
        std::vector<float> got(kMaxRows * kStride);
        std::vector<float> wanted(got.size());
        trial.run(tried, {rows, columns}, turn, {got.data(), kStride});
        trial.run(plain, {rows, columns}, turn++, {wanted.data(), kStride});
        if (!std::ranges::equal(got, wanted, agree)) {
          return trial.kernel;
        }
      }
    }
  }
  return std::nullopt;
}

}  // namespace hexrun::cpu
