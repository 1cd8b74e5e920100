// Puts weights in the order in which the micro-kernels read them.
#pragma once

#include "cpu/plan/compiler.hpp"

namespace hexrun::cpu {

/// A matrix whose rows come in taps: element (tap, k, column) is at
/// `tap_offsets[tap] + k * depth_stride + column * column_stride`.
struct MatrixLayout {
  Shape tap_offsets{0};
  int64_t depth;
  int64_t depth_stride;
  int64_t columns;
  int64_t column_stride;

  int64_t rows() const { return std::ssize(tap_offsets) * depth; }
};

/// Training leaves dead channels full of subnormals, whose products take Intel's cores a hundred
/// times as long.
void zero_subnormals(std::span<float> numbers);

/// The columns, rounded up to whole vectors.
int64_t padded_columns(const Kernels& kernels, int64_t columns);

int64_t num_panels(const Kernels& kernels, int64_t columns);

/// Writes one of the panels that `GemmBlock` describes. `packed` is the start of all of them, which
/// take `rows() * padded_columns` floats.
void pack_panel(const Kernels& kernels, const MatrixLayout& layout, int64_t panel,
                const float* matrix, float* packed);

/// All of the panels, on this thread.
void pack_matrix(const Kernels& kernels, const MatrixLayout& layout, const float* matrix,
                 float* packed);

/// Fetches `floats` from `first`, evenly over a product of this size, or as many as it has time
/// for.
Lookahead look_ahead(const Kernels& kernels, Extent extent, int64_t depth, const float* first,
                     int64_t floats);

/// Has nothing to fetch. It stays on memory that exists, since a bad address costs a page walk.
inline Lookahead no_lookahead(const float* anything) {
  return {reinterpret_cast<const char*>(anything)};
}

struct Panels {
  const float* weights;
  const float* bias;  ///< May be null.
  int64_t depth;
};

/// A plain product, on this thread.
void multiply(const Kernels& kernels, Extent extent, ConstRows input, const Panels& panels,
              Rows output);

/// Constant weights in their packed form, with a bias even if the node has none.
struct PackedWeights {
  std::shared_ptr<float> weights;
  std::vector<float> bias;
  Word word = Word::kFloat;
  std::vector<float> scales;    ///< Only for integers.
  std::vector<int32_t> totals;  ///< Only for quads: the sum of each column's weights.
};

/// Some constant matrices of one layout, `group_stride` apart, and their bias, which may be null.
struct WeightSource {
  const float* weights;
  const float* bias;
  MatrixLayout layout;
  int64_t groups = 1;
  int64_t group_stride = 0;
  Word word = Word::kFloat;
  const float* scales = nullptr;
  const int32_t* totals = nullptr;
};

/// The layouts of a convolution's weights and of a matrix, with no data yet.
WeightSource filter_source(Dims shape, int64_t groups);
WeightSource matrix_source(Dims shape);

/// For `Kernels::gemm`: the groups' panels, and their padded biases, one group after another.
PackedWeights pack_for_gemm(Compiler& compiler, const WeightSource& source);

/// For `Kernels::window`, where each group is one channel.
PackedWeights pack_for_window(Compiler& compiler, const WeightSource& source);

}  // namespace hexrun::cpu
