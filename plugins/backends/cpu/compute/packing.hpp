// Puts weights in the order in which the micro-kernels read them.
#pragma once

#include "cpu/kernels.hpp"
#include "hexrun/sdk/host.hpp"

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

/// The columns, rounded up to whole vectors.
int64_t padded_columns(const Kernels& kernels, int64_t columns);

int64_t num_panels(const Kernels& kernels, int64_t columns);

/// Writes one of the panels that `GemmTile` describes. `packed` is the start of all of them, which
/// take `rows() * padded_columns` floats.
void pack_panel(const Kernels& kernels, const MatrixLayout& layout, int64_t panel,
                const float* matrix, float* packed);

/// All of the panels, on this thread.
void pack_matrix(const Kernels& kernels, const MatrixLayout& layout, const float* matrix,
                 float* packed);

struct Panels {
  const float* weights;
  const float* bias;
  int64_t depth;
};

/// The plain product of one tile's rows.
void multiply(const Kernels& kernels, Extent extent, ConstRows input, const Panels& panels,
              Rows output);

/// Constant weights in their packed form, with a bias even if the node has none.
struct PackedWeights {
  std::shared_ptr<float> weights;
  std::vector<float> bias;
};

/// Some constant matrices of one layout, `group_stride` apart, and their bias, which may be null.
struct WeightSource {
  const float* weights;
  const float* bias;
  MatrixLayout layout;
  int64_t groups = 1;
  int64_t group_stride = 0;
};

/// For `Kernels::gemm`: the groups' panels, and their padded biases, one group after another.
PackedWeights pack_for_gemm(const Kernels& kernels, const WeightSource& source);

/// For `Kernels::window`, where each group is one channel.
PackedWeights pack_for_window(const WeightSource& source);

}  // namespace hexrun::cpu
