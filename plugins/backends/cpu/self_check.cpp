#include "cpu/self_check.hpp"

#include <bit>
#include <cmath>
#include <cstring>

#include "cpu/compute/packing.hpp"
#include "internal/float16.hpp"

namespace hexrun::cpu {
namespace {

/// No trial has more rows than this, nor more columns than a row's stride.
constexpr int64_t kMaxRows = 8;
constexpr int64_t kStride = 160;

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

template <Word Kind>
constexpr int64_t kPerWord = Kind == Word::kFloat ? 1 : (Kind == Word::kQuad ? 4 : 2);

/// The word whose elements are `element(0)`, `element(1)` and so on.
template <Word Kind, class Element>
float word_of(const Element& element) {
  uint32_t bits = 0;
  for (int64_t i = 0; i < kPerWord<Kind>; ++i) {
    const int value = element(i);
    const uint32_t own = Kind == Word::kHalves ? float_to_f16(value) : value;
    bits |= (own & (UINT32_MAX >> (32 - 32 / kPerWord<Kind>))) << (32 / kPerWord<Kind> * i);
  }
  return Kind == Word::kFloat ? static_cast<float>(element(0)) : std::bit_cast<float>(bits);
}

/// Its operands are small integers, whose sums are exact in any kind of word. The weights are
/// packed by hand, since the packer uses the kernels that are on trial.
template <Word Kind>
void run_gemm(const Kernels& kernels, int64_t elements, Extent extent, int turn, Rows out) {
  constexpr int64_t kTaps = 2;
  constexpr int kPeriod = 5;
  const int64_t depth = elements / kPerWord<Kind>;
  const int64_t together = Kind == Word::kQuad ? kernels.quads.together : 1;
  const int zero = Kind == Word::kQuad ? 0xC0 - 2 * kernels.quads.flip : 0;
  std::array<float, kPeriod> weight_words{};
  std::array<float, kPeriod> input_words{};
  for (int first = 0; first < kPeriod; ++first) {
    weight_words[first] = word_of<Kind>([&](int64_t i) { return (first + 2 * i) % kPeriod - 3; });
    input_words[first] = word_of<Kind>([&](int64_t i) { return (first + i) % kPeriod - 1 + zero; });
  }

  const int64_t columns = padded_columns(kernels, extent.columns);
  std::vector<float> packed(kTaps * depth * columns);
  std::vector<int32_t> totals(columns);
  for (int64_t column = 0; column < extent.columns; ++column) {
    const int64_t first = column / kernels.panel_width * kernels.panel_width;
    const int64_t width = std::min(kernels.panel_width, columns - first);
    for (int64_t row = 0; row < kTaps * depth; ++row) {
      packed[first * kTaps * depth + (row - row % together) * width + (column - first) * together +
             row % together] = weight_words[(column + 2 * row * kPerWord<Kind>) % kPeriod];
    }
    for (int64_t i = 0; i < kTaps * elements; ++i) {
      totals[column] += static_cast<int32_t>((column + 2 * i) % kPeriod) - 3;
    }
  }
  std::vector<float> inputs(kTaps * kMaxRows * depth);
  std::array<const float*, kTaps * kMaxRows> pieces{};
  for (int64_t piece = 0; piece < std::ssize(pieces); ++piece) {
    pieces[piece] = &inputs[piece * depth];
    for (int64_t k = 0; k < depth; ++k) {
      inputs[piece * depth + k] = input_words[(3 * piece + k * kPerWord<Kind>) % kPeriod];
    }
  }
  const std::vector<float> scales(columns, 4);
  const GemmBlock block{.pieces = pieces.data(),
                        .taps = kTaps,
                        .depth = depth,
                        .weights = packed.data(),
                        .panel_stride = kTaps * depth * kernels.panel_width,
                        .terms = {samples().data() + 5, scales.data(), 0.25F, totals.data(), zero},
                        .extent = extent,
                        .output = out,
                        .residual = turn % 2 == 0 ? sample_rows(3) : ConstRows(),
                        .bounds = {-90, 20}};
  Lookahead ahead;
  kernels.gemm_of(Kind)(block, ahead);
}

/// Kernels that lack this kind of word do the same product in floats. Each tap has six words.
template <Word Kind>
void try_gemm(const Kernels& kernels, Extent extent, int turn, Rows out) {
  const bool has_kind = kernels.gemm_of(Kind) != nullptr;
  (has_kind ? run_gemm<Kind> : run_gemm<Word::kFloat>)(kernels, 6 * kPerWord<Kind>, extent, turn,
                                                       out);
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
  const std::vector<float> shares(kChannels, 1);
  out.data[kStride - 1] = transforms.inputs(tile, shares.data()) ? 1 : 0;
  for (int64_t i = 0; i < transforms.side; ++i) {
    transforms.weights(i, kChannels, sample_rows(), {&weights[i * line], kChannels});
  }
  std::ranges::transform(points, weights, points.begin(), [&](float a, float b) {
    return transforms.word == Word::kPair
               ? std::bit_cast<float>(std::bit_cast<uint32_t>(a) + std::bit_cast<uint32_t>(b))
               : a * b / 1024;
  });
  tile.image = out.data;
  transforms.outputs(tile, {samples().data(), samples().data() + 1, 0x1p-25F}, {-2, 2});
}

void try_energies(const Kernels& kernels, Extent extent, int /*turn*/, Rows out) {
  const std::array pixels{samples().data(), samples().data() + kStride};
  kernels.energies(pixels, extent.columns, samples().data() + 3, out.data);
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
  kernels.flip_bytes(bytes.flip, extent, {stored.data(), kStride}, {stored.data(), kStride});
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

constexpr std::array<Trial, 16> kTrials{{{"gemm", try_gemm<Word::kFloat>},
                                         {"gemm_pairs", try_gemm<Word::kPair>},
                                         {"quads", try_gemm<Word::kQuad>},
                                         {"halves", try_gemm<Word::kHalves>},
                                         {"depthwise", try_depthwise},
                                         {"winograd", try_winograd},
                                         {"energies", try_energies},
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
