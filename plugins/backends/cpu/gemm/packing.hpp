// Packs B, the weights of a GEMM, into the panels that a micro-kernel reads. `kernels.hpp` has the
// packed layout.
#pragma once

#include <memory>

#include "cpu/gemm/kernels.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/runtime/typed_pointer.hpp"

namespace hexrun::cpu {

class WeightMemory;
struct LazyBalance;

/// Where the elements of an unpacked B lie. A convolution's B has `k` rows for each tap of the
/// window, and element (tap, k, n) is at `tap_offsets[tap] + k * k_stride + n * n_stride`.
struct MatrixLayout {
  int64_t taps() const { return std::ssize(tap_offsets); }
  int64_t total_k() const { return taps() * k; }

  Shape tap_offsets{0};
  int64_t k;
  int64_t k_stride;
  int64_t n;
  int64_t n_stride;
};

/// N, padded to whole vectors.
inline int64_t packed_n(const GemmKernel& kernel, int64_t n) {
  return round_up(n, kernel.n_multiple);
}

/// The K of all taps, each padded to a multiple of KR.
inline int64_t packed_k(const GemmKernel& kernel, const MatrixLayout& layout) {
  return layout.taps() * round_up(layout.k, kernel.kr);
}

inline int64_t num_panels(const GemmKernel& kernel, int64_t n) { return divide_up(n, kernel.nr); }

/// Packs one panel. `packed` is the start of all of them, which take `packed_k` x `packed_n`
/// elements. Both pointers have the kernel's type of weights.
void pack_panel(const GemmKernel& kernel, const MatrixLayout& layout, int64_t panel,
                ConstPointer matrix, Pointer packed);

/// Packs all the panels, on the calling thread.
void pack_matrix(const GemmKernel& kernel, const MatrixLayout& layout, ConstPointer matrix,
                 Pointer packed);

/// Weights before packing: a matrix for each group, `group_stride` elements apart.
struct WeightSource {
  /// Weights that a model computes have only their layout until it runs.
  bool has_weights() const { return weights.dtype() != HXR_NO_DTYPE; }

  ConstPointer weights;
  MatrixLayout layout;
  int64_t groups = 1;
  int64_t group_stride = 0;

  // Each of these has an entry for each column of each group, or is null. See `OutputStage`.
  const float* bias = nullptr;
  const float* scales = nullptr;
  const int32_t* sums = nullptr;
};

/// Describes a convolution's weights, of shape [outputs, inputs / groups, taps...], with no data.
WeightSource filter_source(Dims shape, int64_t groups);

/// Describes a row-major matrix of shape [K, N], with no data.
WeightSource matrix_source(Dims shape);

/// Constant weights, packed for one kernel. The groups follow each other in the panels and in each
/// list, and each group's N is padded.
struct PackedWeights {
  ConstPointer panels() const { return {storage.get(), kernel->weight_type}; }

  const GemmKernel* kernel = nullptr;
  std::shared_ptr<void> storage;
  std::vector<float> bias;  ///< This is zeros if the source has none.
  std::vector<float> scales;
  std::vector<int32_t> sums;
  ByteWeightBounds bounds;
  std::shared_ptr<LazyBalance> balance;  ///< This is null unless the weights are constants of fp32.
};

/// Packs on the host's threads. The source has the kernel's type of weights.
PackedWeights pack_weights(WeightMemory& memory, const GemmKernel& kernel,
                           const WeightSource& source);

/// Packs new weights of the same layout in the place of the old.
void repack_weights(const WeightSource& source, PackedWeights& packed);

/// Sets subnormal numbers to 0. Training leaves dead channels full of them, and Intel's cores take
/// a hundred times as long to multiply one.
void flush_subnormals(std::span<float> numbers);

}  // namespace hexrun::cpu
