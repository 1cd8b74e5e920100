// The CPU backend's exact int16 GEMM, for our other plugins. This is the only header of the backend
// that they may include. Link the Meson dependency `cpu_kernels`.
#pragma once

#include <cstdint>

#include "hexrun/base/activations.hpp"

namespace hexrun::cpu {

struct Kernels;

/// C[M, N] = A[M, K] x B[K, N], in int32, with the best micro-kernel that this CPU can run. A sum
/// that overflows wraps. Every method runs on the calling thread, and any threads may share one.
class Int16Gemm {
 public:
  /// Row-major elements, whose rows are `stride` elements apart.
  template <class Element>
  struct Matrix {
    Element* data;
    int64_t rows;
    int64_t columns;
    int64_t stride;
  };

  /// K must be a multiple of this.
  static constexpr int64_t kKMultiple = 2;

  /// Packed B takes K x N elements, where N is first rounded up to a multiple of this.
  static constexpr int64_t kNMultiple = 16;

  Int16Gemm();

  void pack(Matrix<const int16_t> b, int16_t* packed_b) const;

  /// `packed_b` is what `pack` made of a matrix of `a.columns` x `c.columns`.
  void multiply(Matrix<const int16_t> a, const int16_t* packed_b, Matrix<int32_t> c) const;

  /// Applies an epilogue's activation in place, exactly as the CPU backend does. `alpha` and `beta`
  /// are the parameters of its row of `base::kActivations`.
  void activate(base::ActivationKind kind, float alpha, float beta, Matrix<float> values) const;

 private:
  const Kernels* kernels_;
};

}  // namespace hexrun::cpu
