#include "cpu/winograd/weights.hpp"

#include "cpu/plan/compiler.hpp"

namespace hexrun::cpu {

// The transform treats each weight by itself, so it can read each tap's packed panel and write each
// position's, whatever the order within a panel is.
WinogradWeights transform_filter(WeightMemory& memory, const WeightSource& source,
                                 const PackedWeights& packed, const WinogradKernel& winograd) {
  const GemmKernel& gemm = *packed.kernel;
  WinogradWeights weights{&winograd};
  if (!gemm.is_integer()) {
    const MatrixLayout& layout = source.layout;
    weights.shares = channel_shares({source.weights.as<float>(), layout.tap_offsets, layout.k,
                                     layout.k_stride, layout.n, layout.n_stride},
                                    memory.kernels().lanes);
    if (weights.shares.main.empty()) {
      return {};
    }
  }
  const int64_t size = winograd.y.weights;
  const int64_t k = source.layout.k;
  const int64_t matrix = k * packed_n(gemm, source.layout.n);
  weights.transformed = memory.allocate(gemm.weight_type, winograd.matrices() * matrix);
  const Pointer transformed(weights.transformed.get(), gemm.weight_type);
  sdk::parallel_for(num_panels(gemm, source.layout.n), [&](int64_t panel, size_t) {
    const int64_t first = panel * gemm.nr * k;
    const int64_t count = std::min(gemm.nr * k, matrix - first);
    const ConstPointer taps = packed.panels() + first * source.layout.taps();
    for (int64_t x = 0; x < winograd.x.weights; ++x) {
      const Pointer column = transformed + (x * size * matrix + first);
      winograd.transform_weights(x, count, {taps.address(), count}, {column.address(), matrix});
    }
  });
  return weights;
}

bool is_exact_in_int16(std::span<const int16_t> weights, int64_t outputs) {
  // The magnitudes in a row of G sum to at most 12.
  constexpr int kMaxWeight = INT16_MAX / (12 * 12);
  constexpr int kMaxTotal = (1 << 25) / 255;
  const size_t each = weights.size() / outputs;
  for (; !weights.empty(); weights = weights.subspan(each)) {
    int total = 0;
    int magnitudes = 0;
    int too_large = 0;
    for (const int weight : weights.first(each)) {
      total += weight;
      magnitudes += std::abs(weight);
      too_large += std::abs(weight) > kMaxWeight ? 1 : 0;
    }
    // This is the sum of the positive weights or of the negative ones, whichever is larger.
    if (too_large > 0 || (magnitudes + std::abs(total)) / 2 > kMaxTotal) {
      return false;
    }
  }
  return true;
}

}  // namespace hexrun::cpu
