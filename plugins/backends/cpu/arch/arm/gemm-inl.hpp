// aarch64's GEMM micro-kernels, and the table's rows for each instruction set.
//
// A 6 x 16 tile's 24 accumulators, six vectors of A and two of B fill all 32 registers. So the
// multiplies are volatile assembly, which keeps them in order and each sum in its own register.
// That also lets one build hold instructions that the baseline lacks.

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_ARCH_ARM_GEMM_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_ARCH_ARM_GEMM_INL
#undef HEXRUN_CPU_ARCH_ARM_GEMM_INL
#else
#define HEXRUN_CPU_ARCH_ARM_GEMM_INL
#endif

#include "cpu/device/kernel_table-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_NEON

// This tells the assembler alone, so the compiler never uses these instructions by itself.
#define HEXRUN_NEWER_ISA ".arch armv8.2-a+dotprod+i8mm+fp16\n\t"

/// Loads `Bytes` bytes of a row of A into the start of a register: 4, 8 or all 16.
template <int Bytes>
HWY_INLINE int32x4_t load_register(const void* from) {
  const auto* lanes = static_cast<const int32_t*>(from);
  if constexpr (Bytes == 4) {
    int32_t lane = 0;
    __builtin_memcpy(&lane, from, sizeof lane);
    return vdupq_n_s32(lane);
  } else if constexpr (Bytes == 8) {
    return vcombine_s32(vld1_s32(lanes), vdup_n_s32(0));
  } else {
    return vld1q_s32(lanes);
  }
}

/// The by-element method: 16 bytes of each row of A are loaded at once, and each 32-bit lane of
/// them multiplies a row of B. So A needs no packing. `Multiply` has the three types, `kKr`,
/// `load_weights(b)` and `multiply_add<Lane>(sum, a, b)`.
template <class Multiply>
struct ByLane : Multiply {
  template <int Rows, int Vectors, int Panels>
  class Tile : public Accumulators<Multiply, Rows, Vectors * Panels> {
    using Operands = TileOperands<ByLane, Rows>;

   public:
    HWY_INLINE Tile(const OutputStage& stage, int64_t column) : Tile::Accumulators(stage, column) {}

    template <int Count>
    HWY_INLINE void accumulate(const Operands& at) {
      if constexpr (sizeof(typename Multiply::Input) == 2 && Rows <= 4) {
        // A 16-bit lane can come only from v0 to v15, and a short tile's sums could take all those.
        asm volatile("" ::: "v0", "v1", "v2", "v3");
      }
      int32x4_t a[Rows];
      HEXRUN_UNROLL
      for (int row = 0; row < Rows; ++row) {
        a[row] = load_register<Count * sizeof(typename Multiply::Input)>(at.a[row] + at.k);
      }
      accumulate_lanes(at, a, std::make_integer_sequence<int, Count / Multiply::kKr>());
    }

   private:
    template <int... Lanes>
    HWY_INLINE void accumulate_lanes(const Operands& at, const int32x4_t (&a)[Rows],
                                     std::integer_sequence<int, Lanes...> /*lanes*/) {
      (accumulate_lane<Lanes>(at, a), ...);
    }

    template <int Lane>
    HWY_INLINE void accumulate_lane(const Operands& at, const int32x4_t (&a)[Rows]) {
      HEXRUN_UNROLL
      for (int v = 0; v < Vectors * Panels; ++v) {
        const auto b = Multiply::load_weights(
            at.panel(v / Vectors) + (Lane * Vectors + v % Vectors) * kLanes * Multiply::kKr);
        HEXRUN_UNROLL
        for (int row = 0; row < Rows; ++row) {
          auto& sum = this->sums_[row][v];
          sum = Multiply::template multiply_add<Lane>(sum, a[row], b);
        }
      }
    }
  };
};

struct F32Fmla : F32Multiply {
  template <int Lane>
  static HWY_INLINE Vector multiply_add(Vector sum, int32x4_t a, Vector b) {
    float32x4_t tied = sum.raw;
    asm volatile("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(tied) : "w"(b.raw), "w"(a), "i"(Lane));
    return Vector(tied);
  }
};

/// The load parts the even rows of B from the odd. A 16-bit lane of A can come only from the first
/// 16 registers, which is the constraint "x".
struct Int16Smlal : LaneDotProduct<int16_t, int16_t> {
  static HWY_INLINE int16x4x2_t load_weights(const int16_t* b) { return vld2_s16(b); }

  template <int Lane>
  static HWY_INLINE IntegerVector multiply_add(IntegerVector sum, int32x4_t a, int16x4x2_t b) {
    int32x4_t tied = sum.raw;
    asm volatile("smlal %0.4s, %1.4h, %3.h[%4]\n\tsmlal %0.4s, %2.4h, %3.h[%4 + 1]"
                 : "+w"(tied)
                 : "w"(b.val[0]), "w"(b.val[1]), "x"(a), "i"(2 * Lane));
    return IntegerVector(tied);
  }
};

struct Int8Sdot : LaneDotProduct<int8_t, int8_t> {
  template <int Lane>
  static HWY_INLINE IntegerVector multiply_add(IntegerVector sum, int32x4_t a, IntegerVector b) {
    int32x4_t tied = sum.raw;
    asm volatile(HEXRUN_NEWER_ISA "sdot %0.4s, %1.16b, %2.4b[%3]"
                 : "+w"(tied)
                 : "w"(b.raw), "w"(a), "i"(Lane));
    return IntegerVector(tied);
  }
};

/// `smmla` multiplies 2 x 8 of A by 8 x 2 of B. Until the tile is stored, each accumulator is
/// therefore a 2 x 2 block of C, and not four columns of one row.
struct Int8Smmla : LaneDotProduct<int8_t, int8_t> {
  static constexpr int kKr = 8;

  template <int Rows, int Vectors, int Panels>
  class Tile : public Accumulators<Int8Smmla, Rows + Rows % 2, Vectors * Panels> {
   public:
    HWY_INLINE Tile(const OutputStage& stage, int64_t column) : Tile::Accumulators(stage, column) {
      regroup_sums();
    }

    template <int Count>
    HWY_INLINE void accumulate(const TileOperands<Int8Smmla, Rows>& at) {
      // An odd tile repeats its last row. After regrouping, a[row + step] is step `step` of both.
      IntegerVector a[Tile::kRows];
      HEXRUN_UNROLL
      for (int row = 0; row < Tile::kRows; ++row) {
        a[row] = IntegerVector(load_register<Count>(at.a[HWY_MIN(row, Rows - 1)] + at.k));
        if (row % 2 == 1) {
          regroup(a[row - 1], a[row]);
        }
      }
      constexpr int kPanelPairs = 2 * Vectors;  // A register of B holds a pair of columns.
      HEXRUN_UNROLL
      for (int i = 0; i < Count / kKr * kPanelPairs * Panels; ++i) {
        const int step = i / (kPanelPairs * Panels);
        const int pair = i % (kPanelPairs * Panels);
        const IntegerVector b = load_weights(at.panel(pair / kPanelPairs) +
                                             (step * kPanelPairs + pair % kPanelPairs) * 2 * kKr);
        HEXRUN_UNROLL
        for (int row = 0; row < Rows; row += 2) {
          IntegerVector& sum = this->sums_[row + pair % 2][pair / 2];
          sum = multiply_add(sum, a[row + step], b);
        }
      }
    }

    template <int UsedRows>
    HWY_INLINE void store_tile(const GemmArgs& args, TilePlace place) {
      regroup_sums();
      Tile::Accumulators::template store_tile<UsedRows>(args, place);
    }

   private:
    HWY_INLINE void regroup_sums() {
      HEXRUN_UNROLL
      for (int row = 0; row < Rows; row += 2) {
        HEXRUN_UNROLL
        for (int v = 0; v < Vectors * Panels; ++v) {
          regroup(this->sums_[row][v], this->sums_[row + 1][v]);
        }
      }
    }
  };

  static HWY_INLINE IntegerVector multiply_add(IntegerVector sum, IntegerVector a,
                                               IntegerVector b) {
    int32x4_t tied = sum.raw;
    asm volatile(HEXRUN_NEWER_ISA "smmla %0.4s, %1.16b, %2.16b"
                 : "+w"(tied)
                 : "w"(a.raw), "w"(b.raw));
    return IntegerVector(tied);
  }

  /// Turns two rows into their left halves and their right halves, or back.
  static HWY_INLINE void regroup(IntegerVector& upper, IntegerVector& lower) {
    const IntegerVector left = hn::ConcatLowerLower(kIntegers, lower, upper);
    lower = hn::ConcatUpperUpper(kIntegers, lower, upper);
    upper = left;
  }
};

/// Each column has two sums in fp16, one of the even terms and one of the odd.
struct F16Multiply {
  using Input = Float16;
  using Weight = Float16;
  using Accumulator = float;  ///< `F16Fmla` flushes the fp16 sums into these.
  static constexpr int kKr = 2;

  /// GCC would load the pair and then spread it, in two instructions. The operand "m" only says
  /// what is read: a memory operand's address would get its register late, at the cost of a spill.
  static HWY_INLINE float16x8_t broadcast(const Float16* a, int index) {
    HEXRUN_KEEP_IN_REGISTER(a);
    float16x8_t pairs;
    asm("ld1r {%0.4s}, [%1]"
        : "=w"(pairs)
        : "r"(a + index), "m"(*reinterpret_cast<const Float16(*)[2]>(a + index)));
    return pairs;
  }

  static HWY_INLINE float16x8_t load_weights(const Float16* b) {
    return vreinterpretq_f16_u16(vld1q_u16(&b->bits));
  }

  static HWY_INLINE float16x8_t multiply_add(float16x8_t sum, float16x8_t a, float16x8_t b) {
    asm volatile(HEXRUN_NEWER_ISA "fmla %0.8h, %1.8h, %2.8h" : "+w"(sum) : "w"(b), "w"(a));
    return sum;
  }
};

/// A long sum in fp16 would lose most of its digits, so short partial sums are added up in fp32.
struct F16Fmla : F16Multiply {
  template <int Rows, int Vectors, int Panels>
  class Tile : public Accumulators<F16Multiply, Rows, Vectors * Panels> {
    static constexpr int kAcross = Vectors * Panels;

   public:
    static constexpr int64_t kFlushInterval = 256;

    HWY_INLINE Tile(const OutputStage& stage, int64_t column) : Tile::Accumulators(stage, column) {
      clear_partial_sums();
    }

    template <int Count>
    HWY_INLINE void accumulate(const TileOperands<F16Fmla, Rows>& at) {
      Broadcast<F16Multiply>::outer_products<Count, Vectors, Panels>(at, partial_sums_);
    }

    HWY_INLINE void flush(int64_t elements) {
      pending_ += elements;
      if (pending_ >= kFlushInterval) {
        pending_ = 0;
        add_partial_sums();
        clear_partial_sums();
      }
    }

    template <int UsedRows>
    HWY_INLINE void store_tile(const GemmArgs& args, TilePlace place) {
      add_partial_sums();
      Tile::Accumulators::template store_tile<UsedRows>(args, place);
    }

   private:
    HWY_INLINE void clear_partial_sums() {
      HEXRUN_UNROLL
      for (int i = 0; i < Rows * kAcross; ++i) {
        partial_sums_[i / kAcross][i % kAcross] = vreinterpretq_f16_u16(vdupq_n_u16(0));
      }
    }

    /// An index that the compiler cannot see keeps the fp32 sums in memory, and out of the
    /// registers that the loop needs.
    HWY_INLINE void add_partial_sums() {
      int64_t first_row = 0;
      HEXRUN_KEEP_IN_REGISTER(first_row);
      HEXRUN_UNROLL
      for (int i = 0; i < Rows * kAcross; ++i) {
        const float16x8_t pairs = partial_sums_[i / kAcross][i % kAcross];
        const Vector both(vpaddq_f32(vcvt_f32_f16(vget_low_f16(pairs)), vcvt_high_f32_f16(pairs)));
        Vector& sum = this->sums_[first_row + i / kAcross][i % kAcross];
        sum = hn::Add(sum, both);
      }
    }

    float16x8_t partial_sums_[Rows][kAcross];
    int64_t pending_ = 0;  ///< The elements of K since the last flush.
  };
};

inline void to_fp16(Extent extent, ConstRows input, RowsOf<Float16> output) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* from = input.data + row * input.stride;
    auto* to = reinterpret_cast<uint16_t*>(output.data + row * output.stride);
    for_each_vector(extent.columns, [=](int64_t i, int64_t count) HWY_ATTR {
      const uint16x4_t rounded = vreinterpret_u16_f16(vcvt_f16_f32(load(from + i, count).raw));
      uint16_t part[kLanes];
      vst1_u16(count >= kLanes ? to + i : part, rounded);
      if (count < kLanes) {
        copy_part(part, to + i, count);
      }
    });
  }
}

// The speedups follow from the instructions' widths, less what it takes to feed them. They have not
// been measured.
/// Four products of signed bytes in each lane, for compact weights: with `sdot`, and without.
struct Sdot {
  static HWY_INLINE IntegerVector multiply_add(IntegerVector sum, IntegerVector a,
                                               IntegerVector b) {
    int32x4_t tied = sum.raw;
    asm(HEXRUN_NEWER_ISA "sdot %0.4s, %1.16b, %2.16b" : "+w"(tied) : "w"(a.raw), "w"(b.raw));
    return IntegerVector(tied);
  }
};

/// One operand is never -128, so two products fit 16 bits.
struct Smull {
  static HWY_INLINE IntegerVector multiply_add(IntegerVector sum, IntegerVector a,
                                               IntegerVector b) {
    const int8x16_t left = vreinterpretq_s8_s32(a.raw);
    const int8x16_t right = vreinterpretq_s8_s32(b.raw);
    const int16x8_t pairs =
        vpaddq_s16(vmull_s8(vget_low_s8(left), vget_low_s8(right)), vmull_high_s8(left, right));
    return IntegerVector(vpadalq_s16(sum.raw, pairs));
  }
};

template <class Multiply>
inline constexpr const CompactTable& kSignedCompactTable =
    kCompactTable<LaneDot<Multiply, /*TakesSignedCodes=*/true>>;

inline constexpr GemmKernel kF32Row = gemm_row<ByLane<F32Fmla>, 6, 16>("f32_fmla");
inline constexpr GemmKernel kInt16Row = gemm_row<ByLane<Int16Smlal>, 6, 16>("int16_smlal");
inline constexpr GemmKernel kSdotRow = gemm_row<ByLane<Int8Sdot>, 6, 16>("int8_sdot", 4);
inline constexpr GemmKernel kSmmlaRow = gemm_row<Int8Smmla, 6, 16>("int8_smmla", 7);
inline constexpr GemmKernel kF16Row = gemm_row<F16Fmla, 6, 16>("fp16_fmla", 1.6);

inline constexpr std::array kNeonGemmRows{kF32Row, kInt16Row};
inline constexpr GemmTable kNeonGemmTable{kNeonGemmRows};
inline constexpr Kernels kNeonKernels = kernels_with(kNeonGemmTable, kSignedCompactTable<Smull>);

inline constexpr std::array kDotprodGemmRows{kF32Row, kInt16Row, kSdotRow, kF16Row};
inline constexpr GemmTable kDotprodGemmTable{kDotprodGemmRows, to_fp16};
inline constexpr Kernels kDotprodKernels =
    kernels_with(kDotprodGemmTable, kSignedCompactTable<Sdot>);

inline constexpr std::array kI8mmGemmRows{kF32Row, kInt16Row, kSmmlaRow, kF16Row};
inline constexpr GemmTable kI8mmGemmTable{kI8mmGemmRows, to_fp16};
inline constexpr Kernels kI8mmKernels = kernels_with(kI8mmGemmTable, kSignedCompactTable<Sdot>);

#endif

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
