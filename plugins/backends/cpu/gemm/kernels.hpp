// The GEMM micro-kernels' contract, and the table that lists them.
//
//   C[M, N] = clamp(output_stage(A[M, K] x B[K, N]) + residual)
//
// A is the activations, and is read in place. B is the weights, and is packed. A micro-kernel keeps
// a tile of MR x NR accumulators in registers for the whole of K, and each of its multiplies takes
// in KR elements of K. `blocking.hpp` has the loops around it.
//
// Packed B is a list of panels of NR columns, and a panel is [tap][k / KR][NR][KR]. Each tap's k
// is padded with zeros to a multiple of KR. The last panel may be narrower: it is padded only to
// whole vectors.
#pragma once

#include <span>
#include <string_view>

#include "cpu/runtime/rows.hpp"
#include "hexrun/dtype.hpp"

namespace hexrun::cpu {

struct Requantization;

/// What a kernel whose products could saturate needs to know of its int8 weights.
struct ByteWeightBounds {
  int32_t largest = 128;  ///< The largest magnitude.

  /// Whether each two neighbours along K, from an even index, sum to at most 128 if they have one
  /// sign.
  bool pairs_fit = false;
};

/// What turns each column's accumulators into real numbers. Each list has an entry for each column,
/// and is padded to whole vectors.
///
///   floats:    C = sum + bias
///   integers:  C = (sum - input_zero_point x weight_sums) x weight_scales x input_scale + bias
struct OutputStage {
  const float* bias = nullptr;  ///< A float kernel takes null as 0.
  const float* weight_scales = nullptr;
  float input_scale = 1;

  /// The zero-point compensation, which only int8 kernels need. An int16 operand has room for its
  /// zero point to be subtracted beforehand.
  const int32_t* weight_sums = nullptr;
  int32_t input_zero_point = 0;
  ByteWeightBounds bounds;
};

/// One call of a micro-kernel. M and N are at least 1, and may span many tiles.
struct GemmArgs {
  int64_t m;
  int64_t n;
  int64_t k;  ///< The length of one tap, a multiple of KR. The whole sum has `taps` x `k` terms.

  /// The rows of A, unless there is an indirection buffer.
  RowsOf<const void> a;

  /// A convolution's row of A is in `taps` parts, and part t of row r starts at
  /// `indirection[t * m + r]`. A part is one tap's channels, or a whole row of a window that has
  /// few channels; `indirection.hpp` calls it a segment.
  const void* const* indirection = nullptr;
  int64_t taps = 1;

  /// The part that stands for padding, or null. A tile may skip a tap that has it in every row.
  const void* zeros = nullptr;

  const void* b;
  int64_t panel_stride;  ///< The elements from one panel of B to the next.

  RowsOf<void> c;

  /// An integer kernel also takes HXR_I32, and then stores its sums as they are, with nothing but
  /// the zero-point compensation.
  hxr_dtype c_type = HXR_F32;

  /// If this is set, an integer kernel stores bytes. It then takes no residual, and ignores
  /// `clamp`.
  const Requantization* requantization = nullptr;

  OutputStage output_stage;
  ConstRows residual;  ///< It may be null, or be C itself.
  Clamp clamp;
};

/// A software prefetch of memory that later work needs. Each iteration of a micro-kernel's main
/// loop prefetches `next` into the second-level cache, and moves it on by `step` bytes.
struct Prefetch {
  const char* next = nullptr;
  int64_t step = 0;
};

/// At most NR columns of B, with any strides, to pack as one panel.
struct PackArgs {
  const void* b;
  int64_t k;
  int64_t k_stride;
  int64_t n;
  int64_t n_stride;
};

/// A longer sum of products of two 9-bit numbers could overflow 32 bits.
inline constexpr int64_t kMaxIntegerK = INT32_MAX / (255 * 255);

/// No kernel's NR is larger, which bounds the buffers of split-K.
inline constexpr int64_t kMaxNr = 64;

/// A row of the table.
struct GemmKernel {
  std::string_view name;

  hxr_dtype input_type;   ///< The type of A.
  hxr_dtype weight_type;  ///< The type of B.
  hxr_dtype accumulator_type;

  int64_t mr;
  int64_t nr;
  int64_t kr;
  int64_t n_multiple;  ///< The columns in a vector. The last panel's width is a multiple of this.
  int64_t k_unroll;    ///< The elements of K in an iteration of the main loop.

  /// The speed over that of the kernel that would otherwise be used: int16's for int8, and fp32's
  /// for fp16. The choice between this kernel and Winograd's convolution weighs it.
  double speedup;

  /// Writes round_up(k, KR) x round_up(n, n_multiple) elements.
  void (*pack)(const PackArgs& args, void* panel);
  void (*run)(const GemmArgs& args, Prefetch& prefetch);

  /// It is slow, though still exact, unless the weights' pairs fit or most inputs are small.
  bool needs_headroom = false;

  /// Its panel's layout depends on where the taps end, so a row of taps cannot be one segment.
  bool packs_by_tap = false;

  constexpr bool is_integer() const { return accumulator_type == HXR_I32; }
};

struct FastGemmKernels;
struct Float16;

/// The GEMM micro-kernels of one instruction set. The rows drive dispatch, the self check, the
/// tests and the micro-benchmark, so a new kernel needs only its row, in `arch/*/gemm-inl.hpp`.
struct GemmTable {
  /// Returns the first row for weights of that type, or null. Every table has fp32 and int16.
  constexpr const GemmKernel* find(hxr_dtype weight_type) const {
    for (const GemmKernel& row : rows) {
      if (row.weight_type == weight_type) {
        return &row;
      }
    }
    return nullptr;
  }

  const GemmKernel& f32() const { return *find(HXR_F32); }
  const GemmKernel& int16() const { return *find(HXR_I16); }

  std::span<const GemmKernel> rows;

  /// Rounds floats to nearest, with ties to even. It is null unless there is a row for fp16.
  void (*to_fp16)(Extent extent, ConstRows input, RowsOf<Float16> output) = nullptr;

  /// It is null unless the instruction set runs on cores that add apart from their multiplies.
  const FastGemmKernels* fast = nullptr;
};

}  // namespace hexrun::cpu
