#include "cpu/device/trials.hpp"

#include "cpu/attention/kernels.hpp"
#include "cpu/compact/kernels.hpp"
#include "cpu/copy/kernels.hpp"
#include "cpu/depthwise/kernels.hpp"
#include "cpu/device/trial_data.hpp"
#include "cpu/doubles/kernels.hpp"
#include "cpu/elementwise/kernels.hpp"
#include "cpu/fourier/kernels.hpp"
#include "cpu/gemm/packing.hpp"
#include "cpu/normalization/kernels.hpp"
#include "cpu/quantization/kernels.hpp"
#include "cpu/reduction/kernels.hpp"
#include "cpu/sampling/kernels.hpp"
#include "cpu/winograd/kernels.hpp"

namespace hexrun::cpu {
namespace {

// A new row of a table is tried with no change here. A new member of a table needs a trial, and
// these stop the build until it has one. A span is two pointers wide.
template <class Table>
constexpr size_t kPointersIn = sizeof(Table) / sizeof(void*);
static_assert(sizeof(Kernels) == sizeof(int64_t) + 14 * sizeof(void*));
static_assert(kPointersIn<DoubleKernels> == 2 && kPointersIn<FourierKernels> == 2 &&
              kPointersIn<SamplingKernels> == 1);
static_assert(kPointersIn<CopyKernels> == 3 && kPointersIn<DepthwiseKernels> == 6);
static_assert(kPointersIn<ElementwiseKernels> == 9 && kPointersIn<GemmTable> == 4);
static_assert(kPointersIn<NormalizationKernels> == 4 && kPointersIn<QuantizationKernels> == 5);
static_assert(kPointersIn<AttentionKernels> == 9 && kPointersIn<CompactKernel> == 7);
static_assert(kPointersIn<ReductionKernels> == 6 && kPointersIn<WinogradTable> == 3);

/// Packs and multiplies two taps of `k` elements. The sums are exact in every type, so any two
/// kernels give the same results.
void try_gemm(const GemmKernel& kernel, int64_t k, const TrialCase& trial) {
  constexpr int64_t kTaps = 2;
  const auto [m, n] = trial.extent;
  // An int8 kernel's zero point gives its inputs their top bit, so that a wrong sign shows.
  const int zero = kernel.input_type == HXR_U8 ? 192 : (kernel.input_type == HXR_I8 ? -64 : 0);
  const auto weight_at = [](int64_t i) { return static_cast<int>(i * 3 % 7) - 4; };
  SmallIntegers a(kernel.input_type, kTaps * m * k, [=](int64_t i) { return i % 5 - 1 + zero; });
  SmallIntegers b(kernel.weight_type, n * kTaps * k, weight_at);

  const MatrixLayout layout{{0, k}, k, 1, n, kTaps * k};
  SmallIntegers packed(kernel.weight_type, kTaps * k * packed_n(kernel, n),
                       [](int64_t) { return 0; });
  pack_matrix(kernel, layout, b.pointer(), packed.pointer());
  std::vector<int32_t> sums(packed_n(kernel, n));
  for (int64_t i = 0; i < n * kTaps * k; ++i) {
    sums[i / (kTaps * k)] += weight_at(i);
  }
  std::vector<const void*> indirection(kTaps * m);
  for (int64_t i = 0; i < kTaps * m; ++i) {
    indirection[i] = (a.pointer() + i * k).address();
  }
  const std::vector<float> scales(sums.size(), 4);
  const GemmArgs args{.m = m,
                      .n = n,
                      .k = k,
                      .indirection = indirection.data(),
                      .taps = kTaps,
                      .b = packed.pointer().address(),
                      .panel_stride = kTaps * k * kernel.nr,
                      .c = {trial.output.data, trial.output.stride},
                      .output_stage = {samples(5), scales.data(), 0.25F, sums.data(), zero},
                      .residual = trial.variant % 2 == 0 ? sample_rows(3) : ConstRows(),
                      .clamp = {-120, 20}};
  Prefetch prefetch{};
  kernel.run(args, prefetch);
}

/// The three transforms, around an elementwise product that is done here.
template <class Input, class Sum>
void try_winograd(const WinogradKernel& kernel, const TrialCase& trial) {
  constexpr int64_t kRow = 32;  // The widest vector of int16.
  const int64_t column = kernel.y.weights * kRow;
  std::vector<Input> image(kTrialRows * kTrialStride);
  std::transform(samples(), samples(std::ssize(image)), image.begin(),
                 [](float x) { return static_cast<Input>(std::is_integral_v<Input> ? 8 * x : x); });
  std::vector<Input> v(kernel.positions() * kRow);
  std::vector<Input> u(kernel.matrices() * kRow);
  WinogradTile tile{.image = image.data(),
                    .strides = {kTrialStride, 16},
                    .end = {trial.extent.rows + 2, kTrialStride / 16 - 1},
                    .channels = 16 - trial.variant % 2 * 2,
                    .transformed = {v.data(), kRow}};
  const std::vector<float> ones(kRow, 1);
  trial.output.data[kTrialStride - 1] = kernel.transform_input(tile, ones.data()) ? 1 : 0;
  for (int64_t x = 0; x < kernel.x.weights; ++x) {
    kernel.transform_weights(x, kRow, {image.data(), kRow / 2 + 1}, {&u[x * column], kRow});
  }
  std::vector<Sum> m(v.size());
  for (int64_t i = 0; i < std::ssize(m); ++i) {
    const Sum product = Sum{v[i]} * u[kernel.matrix_at(i / kRow) * kRow + i % kRow];
    m[i] = std::is_integral_v<Sum> ? product : product / 1024;
  }
  tile.image = trial.output.data;
  tile.transformed = {m.data(), kRow};
  kernel.transform_output(tile, {samples(), ones.data(), 0x1p-10F}, {-2, 2});
}

void try_depthwise(const DepthwiseRow& kernel, const TrialCase& trial) {
  constexpr int64_t kChannels = 17;
  const bool takes_bytes = trial.variant % 2 == 1;
  SmallIntegers bytes(HXR_U8, takes_bytes ? kTrialRows * kTrialStride : 0,
                      [](int64_t i) { return i * 37 % 251; });
  const auto run = takes_bytes ? kernel.run_on_bytes : kernel.run;
  run({.pixels = 3 * trial.extent.rows,
       .channels = kChannels,
       .input = {takes_bytes ? bytes.pointer().address() : static_cast<const void*>(samples()),
                 kChannels},
       .input_width = 30,
       .input_row_stride = 5,
       .tap_rows = 2,
       .pad_begin = trial.variant % 3,
       .weights = samples(1),
       .bias = samples(2),
       .output = {trial.output.data, kChannels},
       .clamp = {-9, 9},
       .weight_scales = samples(3),
       .input_scale = 0x1p-10F,
       .input_zero_point = 100});
}

void try_window(const WindowRow& kernel, const TrialCase& trial) {
  kernel.run({.pixels = trial.extent.rows,
              .channels = trial.extent.columns,
              .taps = {2, 2},
              .input = sample_rows(),
              .tap_strides = {9, 4},
              .weights = samples(1),
              .weights_row_stride = 2 * trial.extent.columns,
              .bias = samples(2),
              .scale = 0.25F,
              .output = trial.output,
              .clamp = {-9, 9}});
}

void try_unary(UnaryKernel kernel, const TrialCase& trial) {
  kernel({0.25F, 0.5F}, trial.extent, sample_rows(), trial.output);
}

void try_copy(const Kernels& kernels, const TrialCase& trial) {
  kernels.copy->copy_x32(trial.extent, {samples(), kTrialStride},
                         {trial.output.data, kTrialStride});
}

/// Three planes to pixels have a path of their own.
void try_transpose(const Kernels& kernels, const TrialCase& trial) {
  const auto transpose = kernels.copy->transpose_x32;
  if (trial.variant % 2 == 0) {
    transpose(trial.extent, {samples(), kTrialRows}, {trial.output.data, kTrialStride});
  } else {
    transpose({trial.extent.columns, 3}, {samples(), kTrialStride}, {trial.output.data, 3});
  }
}

void try_softmax(const Kernels& kernels, const TrialCase& trial) {
  const ConstRows mask = trial.variant % 2 == 0 ? sample_rows(1) : ConstRows();
  kernels.normalization->softmax(trial.extent, sample_rows(), 0.5F, mask, trial.output);
}

void try_log_softmax(const Kernels& kernels, const TrialCase& trial) {
  kernels.normalization->log_softmax(trial.extent, sample_rows(), trial.output);
}

void try_softmax_columns(const Kernels& kernels, const TrialCase& trial) {
  std::vector<float> scratch(kTrialRows * kTrialStride);
  kernels.normalization->softmax_columns(trial.extent, sample_rows(), trial.variant % 2 == 0,
                                         scratch.data(), trial.output);
}

void try_layer_norm(const Kernels& kernels, const TrialCase& trial) {
  kernels.normalization->layer_norm({1e-5F, trial.variant % 2 == 0, samples(), samples(1)},
                                    trial.extent, sample_rows(), trial.output);
}

/// The kernels in a chain. The output is the sum of the two ways back from bytes.
void try_quantization(const Kernels& kernels, const TrialCase& trial) {
  const QuantizationKernels& table = *kernels.quantization;
  const ByteQuantization quantization{{0.02F, 100},
                                      trial.variant % 2 == 0 ? uint8_t{0} : kSignFlip};
  std::vector<uint8_t> stored(kTrialRows * kTrialStride);
  std::vector<int16_t> wide(stored.size());
  const ByteRows bytes{stored.data(), kTrialStride};
  table.quantize(quantization, trial.extent, sample_rows(), bytes);
  table.flip_bytes(quantization.sign_flip, trial.extent, bytes, bytes);
  table.add({quantization, {{0.03F, 7}}, {-1, 2}, quantization}, trial.extent, bytes, bytes, bytes);
  table.to_int16(quantization, trial.extent, bytes, {wide.data(), kTrialStride});
  table.dequantize(quantization, trial.extent, bytes, trial.output);
  std::transform(wide.begin(), wide.end(), trial.output.data, trial.output.data,
                 [](float a, float b) { return a + b; });
}

/// Pools the samples' bytes both ways, and transposes them. The output is a mix of the three.
void try_bytes(const Kernels& kernels, const TrialCase& trial) {
  const ByteQuantization grid{{0.04F, 100}, trial.variant % 2 == 0 ? uint8_t{0} : kSignFlip};
  const auto [rows, columns] = trial.extent;
  std::vector<uint8_t> input(2 * kTrialRows * kTrialStride);
  kernels.quantization->quantize(grid, {2 * kTrialRows, kTrialStride}, sample_rows(),
                                 {input.data(), kTrialStride});
  std::vector<uint8_t> output(input.size());
  const auto mix_in = [&] {
    for (int64_t i = 0; i < kTrialRows * kTrialStride; ++i) {
      trial.output.data[i] = 3 * trial.output.data[i] + static_cast<float>(output[i]);
    }
  };
  for (const auto pool : {kernels.depthwise->max_of_bytes, kernels.depthwise->average_of_bytes}) {
    pool({.pixels = rows,
          .channels = columns,
          .taps = {2, 2},
          .input = {input.data(), kTrialStride},
          .tap_strides = {9, 4},
          .output = {output.data(), kTrialStride},
          .from = grid,
          .to = grid,
          .scale = 0.25F});
    mix_in();
  }
  kernels.copy->transpose_x8({kByteBlock + rows, kByteBlock + 1}, {input.data(), 2 * kByteBlock},
                             {output.data(), 2 * kByteBlock});
  mix_in();
}

/// The samples are exact in fp16, so a table that has no conversion gives them as they are.
void try_to_fp16(const Kernels& kernels, const TrialCase& trial) {
  std::vector<Float16> rounded(trial.extent.columns);
  if (kernels.gemm->to_fp16 == nullptr) {
    std::copy_n(samples(), rounded.size(), trial.output.data);
    return;
  }
  kernels.gemm->to_fp16({1, trial.extent.columns}, {samples()}, {rounded.data()});
  std::ranges::transform(rounded, trial.output.data,
                         [](Float16 x) { return f16_to_float(x.bits); });
}

void try_pixel_energies(const Kernels& kernels, const TrialCase& trial) {
  const std::array pixels{samples(), samples(kTrialStride)};
  kernels.winograd->pixel_energies(pixels, trial.extent.columns, samples(3), trial.output.data);
}

class TrialList {
 public:
  explicit TrialList(const Kernels& kernels) : kernels_(kernels) {
    const int64_t lanes = kernels.lanes;
    extents_ = {{1, lanes + 1},     {2, std::max<int64_t>(lanes - 1, 1)},
                {3, lanes},         {4, 2 * lanes},
                {5, 8 * lanes + 3}, {6, 4 * lanes + 1}};
  }

  void add(std::string name, std::function<void(const Kernels&, const TrialCase&)> run) {
    trials_.push_back({std::move(name), extents_, std::move(run)});
  }

  /// Adds a trial for each row that `rows_of` gives. Every instruction set has the same such rows.
  template <class RowsOfTable, class NameOf, class Run>
  void add_rows(RowsOfTable rows_of, const NameOf& name_of_row, Run run) {
    for (size_t i = 0; i < rows_of(kernels_).size(); ++i) {
      add(std::string(name_of_row(rows_of(kernels_)[i], i)),
          [=](const Kernels& kernels, const TrialCase& trial) { run(rows_of(kernels)[i], trial); });
    }
  }

  /// The rows differ between instruction sets, so each row's counterpart is the other set's fp32.
  /// K takes the main loop once and the remainder loop at least once.
  void add_gemm(const GemmKernel& row) {
    Trial& added = trials_.emplace_back(Trial{text("gemm ", row.name)});
    const int64_t vector = row.n_multiple;
    for (int64_t m = 1; m <= row.mr; ++m) {
      for (const int64_t n : {vector - 1, vector + 1, row.nr - vector, row.nr, 2 * row.nr + 3}) {
        added.extents.push_back({m, std::max<int64_t>(n, 1)});
      }
    }
    added.run = [&row, own = &kernels_](const Kernels& kernels, const TrialCase& trial) {
      try_gemm(&kernels == own ? row : kernels.gemm->f32(), row.k_unroll + row.kr, trial);
    };
  }

  std::vector<Trial> take() { return std::move(trials_); }

 private:
  const Kernels& kernels_;
  std::vector<Extent> extents_;
  std::vector<Trial> trials_;
};

void add_elementwise_trials(TrialList& list) {
  const auto op_name_of = [](const auto& row, size_t) { return base::op_name(row.op); };
  list.add_rows([](const Kernels& kernels) { return kernels.elementwise->activations; },
                [](UnaryKernel, size_t i) { return base::kActivations[i].name; }, try_unary);
  list.add_rows([](const Kernels& kernels) { return kernels.elementwise->unary; }, op_name_of,
                [](const auto& row, const TrialCase& trial) { try_unary(row.run, trial); });
  list.add_rows([](const Kernels& kernels) { return kernels.elementwise->binary; }, op_name_of,
                [](const auto& row, const TrialCase& trial) {
                  row.run(trial.extent, {sample_rows(), trial.variant % 3 == 1},
                          {sample_rows(1), trial.variant % 2 == 1}, trial.output);
                });
  list.add("fake_quantize", [](const Kernels& kernels, const TrialCase& trial) {
    try_unary(kernels.elementwise->fake_quantize, trial);
  });
}

void add_convolution_trials(TrialList& list) {
  list.add_rows([](const Kernels& kernels) { return kernels.depthwise->depthwise; },
                [](const DepthwiseRow& row, size_t) {
                  return text("depthwise of width ", row.width, " at stride ", row.stride);
                },
                try_depthwise);
  list.add_rows([](const Kernels& kernels) { return kernels.depthwise->windows; },
                [](const WindowRow&, size_t i) { return text("window ", i); }, try_window);
  list.add_rows([](const Kernels& kernels) { return kernels.winograd->rows; },
                [](const WinogradKernel& row, size_t) { return text("winograd ", row.name); },
                [](const WinogradKernel& row, const TrialCase& trial) {
                  row.dtype == HXR_F32 ? try_winograd<float, float>(row, trial)
                                       : try_winograd<int16_t, int32_t>(row, trial);
                });
  list.add("pixel_energies", try_pixel_energies);
}

}  // namespace

std::vector<Trial> trials_of(const Kernels& kernels) {
  TrialList list(kernels);
  list.add("copy_x32", try_copy);
  list.add("transpose_x32", try_transpose);
  for (const GemmKernel& row : kernels.gemm->rows) {
    list.add_gemm(row);
  }
  list.add_gemm(*kernels.dots);
  list.add("to_fp16", try_to_fp16);
  add_convolution_trials(list);
  add_elementwise_trials(list);
  list.add("softmax", try_softmax);
  list.add("log_softmax", try_log_softmax);
  list.add("softmax_columns", try_softmax_columns);
  list.add("layer_norm", try_layer_norm);
  list.add("quantization", try_quantization);
  list.add("bytes", try_bytes);
  std::vector<Trial> trials = list.take();
  std::ranges::move(decoder_trials(), std::back_inserter(trials));
  std::ranges::move(tensor_trials(kernels), std::back_inserter(trials));
  return trials;
}

}  // namespace hexrun::cpu
