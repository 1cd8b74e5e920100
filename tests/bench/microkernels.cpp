// Times each row of the CPU backend's kernel tables by itself, on one thread, on every instruction
// set that this CPU has. For example:
//
//   ./dev bench --kernels --benchmark_filter='avx2/gemm/f32'
//
// The operands are zeros, which take as long as any normal number.
#include <benchmark/benchmark.h>

#include "cpu/attention/kernels.hpp"
#include "cpu/compact/kernels.hpp"
#include "cpu/depthwise/kernels.hpp"
#include "cpu/device/instruction_set.hpp"
#include "cpu/elementwise/kernels.hpp"
#include "cpu/gemm/prefetch.hpp"
#include "cpu/winograd/kernels.hpp"

namespace hexrun::cpu {
namespace {

/// Zeros of any type, which start on a cache line.
class Zeros {
 public:
  Zeros(hxr_dtype dtype, int64_t count)
      : dtype_(dtype), lines_(divide_up(count * element_bytes(dtype), sizeof(Line))) {}

  Pointer pointer() { return {lines_.data(), dtype_}; }
  void* address() { return lines_.data(); }
  float* floats() { return pointer().as<float>(); }

 private:
  struct alignas(sdk::kCacheLineBytes) Line {
    std::array<std::byte, sdk::kCacheLineBytes> bytes;
  };

  hxr_dtype dtype_;
  std::vector<Line> lines_;
};

/// Repeats `call`, and reports how many `unit` it does in a second.
template <class Call>
void measure(benchmark::State& state, const char* unit, int64_t per_call, const Call& call) {
  while (state.KeepRunning()) {
    call();
    benchmark::ClobberMemory();
  }
  state.counters[unit] = {static_cast<double>(per_call),
                          benchmark::Counter::kIsIterationInvariantRate};
}

void time_gemm(benchmark::State& state, const GemmKernel* kernel) {
  const int64_t m = state.range(0);
  const int64_t n = state.range(1);
  const int64_t k = round_up(state.range(2), kernel->kr);
  const int64_t padded_n = packed_n(*kernel, n);
  Zeros a(kernel->input_type, m * k);
  Zeros b(kernel->weight_type, k * padded_n);
  Zeros c(HXR_F32, m * n);
  Zeros per_column(HXR_F32, padded_n);
  Zeros sums(HXR_I32, padded_n);
  const GemmArgs args{
      .m = m,
      .n = n,
      .k = k,
      .a = {a.address(), k},
      .b = b.address(),
      .panel_stride = k * kernel->nr,
      .c = {c.address(), n},
      .output_stage = {per_column.floats(), per_column.floats(), 1, sums.pointer().as<int32_t>()},
      .clamp = {0, kInfinity}};
  Prefetch prefetch = no_prefetch(args.b);
  measure(state, "MACs", m * n * k, [&] { kernel->run(args, prefetch); });
}

/// The source has contiguous columns, as a filter has, and as attention's keys have.
void time_packing(benchmark::State& state, const GemmKernel* kernel) {
  constexpr int64_t kK = 256;
  Zeros source(kernel->weight_type, kK * kernel->nr);
  Zeros panel(kernel->weight_type, kK * kernel->nr);
  measure(state, "elements", kK * kernel->nr, [&] {
    kernel->pack({source.address(), kK, 1, kernel->nr, kK}, panel.address());
  });
}

/// One tile's input and output transforms.
void time_winograd(benchmark::State& state, const WinogradKernel* kernel) {
  constexpr int64_t kChannels = 64;
  const int64_t size = kernel->x.tile_size;
  const int64_t count = size * size * kChannels;
  Zeros input(kernel->dtype, count);
  Zeros transformed(HXR_F32, count);
  Zeros output(HXR_F32, count);
  Zeros per_channel(HXR_F32, kChannels);
  const auto tile_of = [&](Zeros& image) {
    return WinogradTile{.image = image.address(),
                        .strides = {size * kChannels, kChannels},
                        .end = {size, size},
                        .channels = kChannels,
                        .transformed = {transformed.address(), kChannels}};
  };
  measure(state, "outputs", kernel->y.output_size() * kernel->x.output_size() * kChannels, [&] {
    kernel->transform_input(tile_of(input), per_channel.floats());
    kernel->transform_output(tile_of(output), {per_channel.floats(), per_channel.floats()}, {});
  });
}

/// One output row of a square window.
void time_depthwise(benchmark::State& state, const DepthwiseRow* kernel) {
  constexpr int64_t kPixels = 56;
  constexpr int64_t kChannels = 96;
  const int64_t input_width = (kPixels - 1) * kernel->stride + kernel->width;
  const int64_t taps = kernel->width * kernel->width;
  Zeros input(HXR_F32, kernel->width * input_width * kChannels);
  Zeros weights(HXR_F32, taps * kChannels);
  Zeros output(HXR_F32, kPixels * kChannels);
  const DepthwiseArgs args{.pixels = kPixels,
                           .channels = kChannels,
                           .input = {input.floats(), kChannels},
                           .input_width = input_width,
                           .input_row_stride = input_width * kChannels,
                           .tap_rows = kernel->width,
                           .weights = weights.floats(),
                           .bias = weights.floats(),
                           .output = {output.floats(), kChannels}};
  measure(state, "MACs", kPixels * kChannels * taps, [&] { kernel->run(args); });
}

/// An input and an output of this length fit the first-level cache.
constexpr int64_t kElementwiseLength = 2048;

void time_unary(benchmark::State& state, UnaryKernel kernel) {
  Zeros input(HXR_F32, kElementwiseLength);
  Zeros output(HXR_F32, kElementwiseLength);
  measure(state, "elements", kElementwiseLength, [&] {
    kernel({0.25F, 0.5F}, {1, kElementwiseLength}, {input.floats()}, {output.floats()});
  });
}

void time_binary(benchmark::State& state, BinaryKernel kernel) {
  Zeros input(HXR_F32, kElementwiseLength);
  Zeros output(HXR_F32, kElementwiseLength);
  const BinaryOperand operand{{input.floats()}};
  measure(state, "elements", kElementwiseLength, [&] {
    kernel({1, kElementwiseLength}, operand, operand, {output.floats()});
  });
}

/// One row takes a GEMV, from weights that are too large for any cache. More take the int8 GEMM.
void time_compact(benchmark::State& state, const CompactTable* table, CompactType type,
                  bool is_int8) {
  constexpr int64_t kK = 1024;
  const int64_t m = state.range(0);
  const int64_t n = m == 1 ? 131072 : 128;
  const CompactLayout layout{type, kK, kInt8Group, HXR_BF16};
  const CompactKernel& kernel = (*table)[type];
  const int64_t stride = prepared_row_bytes(layout, is_int8);
  const int64_t bytes = n * (m == 1 ? layout.column_bytes() : unpacked_column_bytes(layout));
  Zeros a(HXR_U8, m * stride);
  Zeros b(HXR_U8, bytes);
  Zeros bias(HXR_F32, n);
  Zeros c(HXR_F32, m * n);
  CompactArgs args{layout, {m, n},        {a.pointer().bytes(), stride},
                   {},     bias.floats(), {c.floats(), n}};
  for (int64_t i = 0; i < kWeightStreams; ++i) {
    args.b[i] = b.pointer().bytes() + i * bytes / kWeightStreams;
  }
  if (m == 1) {
    measure(state, "bytes", bytes, [&] { (is_int8 ? kernel.int8 : kernel.floats).gemv(args); });
  } else {
    measure(state, "MACs", m * n * kK, [&] { kernel.gemm_int8(args); });
  }
}

void time_attention(benchmark::State& state, const AttentionKernel* kernel) {
  constexpr int64_t kSize = 64;
  Zeros queries(HXR_F32, kernel->rows * kSize);
  Zeros keys(HXR_F32, kernel->keys * kSize);
  Zeros values(HXR_F32, kernel->keys * kSize);
  Zeros scores(HXR_F32, kernel->rows * kernel->keys);
  Zeros peaks(HXR_F32, kernel->rows);
  Zeros totals(HXR_F32, kernel->rows);
  Zeros sums(HXR_F32, kernel->rows * kSize);
  const AttentionArgs args{.queries = kernel->rows,
                           .key_size = kSize,
                           .value_size = kSize,
                           .scaled_queries = queries.floats(),
                           .count = kernel->keys,
                           .keys = {keys.floats(), kSize},
                           .values = {values.floats(), kSize},
                           .scores = scores.floats(),
                           .peaks = peaks.floats(),
                           .totals = totals.floats(),
                           .sums = sums.floats()};
  measure(state, "MACs", kernel->rows * kernel->keys * 2 * kSize, [&] { kernel->run(args); });
}

void register_benchmarks(const InstructionSet& set) {
  const auto add = [&](const std::string& name, auto function, auto... kernel) {
    return benchmark::RegisterBenchmark(text(set.name, "/", name).c_str(), function, kernel...);
  };
  const Kernels& kernels = *set.kernels;
  for (const GemmKernel& row : kernels.gemm->rows) {
    add(text("gemm/", row.name, "_", row.mr, "x", row.nr, "x", row.kr), time_gemm, &row)
        ->ArgNames({"M", "N", "K"})
        ->Args({row.mr, row.nr, 256})  // One tile, from the first-level cache.
        ->Args({96, 128, 256})         // A block of weights, from the second-level cache.
        ->Args({96, 96, 16})           // A short sum, where the epilogue counts.
        ->Args({1, 1024, 1024});       // GEMV, which memory bounds.
    add(text("pack/", row.name), time_packing, &row);
  }
  constexpr std::array kCompactNames{"4-bit", "8-bit", "bf16", "f16", "f32"};
  for (size_t i = 0; i < kCompactNames.size(); ++i) {
    const auto type = static_cast<CompactType>(i);
    const std::string name = text("compact/", kCompactNames[i]);
    add(name, time_compact, kernels.compact, type, false)->ArgName("M")->Arg(1);
    if ((*kernels.compact)[type].gemm_int8 != nullptr) {
      add(name + "_int8", time_compact, kernels.compact, type, true)->ArgName("M")->Arg(1)->Arg(96);
    }
  }
  add("attention/many", time_attention, &kernels.attention->many);
  add("attention/few", time_attention, &kernels.attention->few);
  for (const WinogradKernel& row : kernels.winograd->rows) {
    add(text("winograd/", row.name), time_winograd, &row);
  }
  for (const DepthwiseRow& row : kernels.depthwise->depthwise) {
    add(text("depthwise/", row.width, "x", row.width, "s", row.stride), time_depthwise, &row);
  }
  for (const base::ActivationInfo& row : base::kActivations) {
    add(text("unary/", row.name), time_unary, kernels.elementwise->activation(row.kind));
  }
  for (const auto& row : kernels.elementwise->unary) {
    add(text("unary/", base::op_name(row.op)), time_unary, row.run);
  }
  for (const auto& row : kernels.elementwise->binary) {
    add(text("binary/", base::op_name(row.op)), time_binary, row.run);
  }
}

}  // namespace
}  // namespace hexrun::cpu

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) {
    return 2;
  }
  for (const hexrun::cpu::InstructionSet& set : hexrun::cpu::instruction_sets()) {
    if (set.is_present()) {
      hexrun::cpu::register_benchmarks(set);
    }
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
