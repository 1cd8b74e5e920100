// NEON's tiles of matrix products, of 6 rows by 16 columns, and its tables of micro-kernels.
//
// A tile's 24 sums, six inputs and two weights fill all 32 registers. So the products are in
// assembly, and volatile, which keeps them in order and each sum in its own register. That also
// lets one build hold instructions that the baseline lacks. Highway includes this once for each
// instruction set.
#if defined(HEXRUN_ARM_PRODUCTS) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_ARM_PRODUCTS
#undef HEXRUN_ARM_PRODUCTS
#else
#define HEXRUN_ARM_PRODUCTS
#endif

#include "cpu/simd/table-inl.hpp"

#if HWY_TARGET == HWY_NEON

// It tells the assembler alone, so the compiler never uses these instructions by itself.
#define HEXRUN_NEWER_ISA ".arch armv8.2-a+dotprod+i8mm+fp16\n\t"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

/// Loads four words of each input row at once, and multiplies by their lanes. `Step` has the
/// `kWord`, `load(weights)` and `add<Lane>(sum, inputs, loaded)`.
template <class Step>
struct ByLane {
  template <int Rows, int Vectors, int Panels>
  class Tile : public Sums<Step::kWord, Rows, Vectors * Panels> {
   public:
    HWY_INLINE Tile(const ColumnTerms& terms, int64_t column) : Tile::Sums(terms, column) {}

    template <int Count>
    HWY_INLINE void add(const Operands<Rows>& at) {
      float32x4_t inputs[Rows];
      HEXRUN_UNROLL
      for (int row = 0; row < Rows; ++row) {
        const float* words = at.inputs[row] + at.k;
        inputs[row] = Count == 1 ? vld1q_dup_f32(words) : vld1q_f32(words);
      }
      add_lanes(at, inputs, std::make_integer_sequence<int, Count>());
    }

   private:
    template <int... Lanes>
    HWY_INLINE void add_lanes(const Operands<Rows>& at, const float32x4_t (&inputs)[Rows],
                              std::integer_sequence<int, Lanes...> /*lanes*/) {
      (add_lane<Lanes>(at, inputs), ...);
    }

    template <int Lane>
    HWY_INLINE void add_lane(const Operands<Rows>& at, const float32x4_t (&inputs)[Rows]) {
      HEXRUN_UNROLL
      for (int v = 0; v < Vectors * Panels; ++v) {
        const auto loaded =
            Step::load(at.panel(v / Vectors) + (Lane * Vectors + v % Vectors) * kLanes);
        HEXRUN_UNROLL
        for (int row = 0; row < Rows; ++row) {
          this->sums_[row][v] = Step::template add<Lane>(this->sums_[row][v], inputs[row], loaded);
        }
      }
    }
  };
};

struct FloatLanes {
  static constexpr Word kWord = Word::kFloat;
  static HWY_INLINE float32x4_t load(const float* weights) { return vld1q_f32(weights); }

  template <int Lane>
  static HWY_INLINE Vector add(Vector sum, float32x4_t inputs, float32x4_t weights) {
    float32x4_t tied = sum.raw;
    asm volatile("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(tied) : "w"(weights), "w"(inputs), "i"(Lane));
    return Vector(tied);
  }
};

/// The load parts each pair. A lane of 16 bits can come only from the first 16 registers.
struct PairLanes {
  static constexpr Word kWord = Word::kPair;
  static HWY_INLINE int16x4x2_t load(const float* weights) {
    return vld2_s16(reinterpret_cast<const int16_t*>(weights));
  }

  template <int Lane>
  static HWY_INLINE Vector add(Vector sum, float32x4_t inputs, int16x4x2_t weights) {
    float32x4_t tied = sum.raw;
    asm volatile("smlal %0.4s, %1.4h, %3.h[%4]\n\tsmlal %0.4s, %2.4h, %3.h[%4 + 1]"
                 : "+w"(tied)
                 : "w"(weights.val[0]), "w"(weights.val[1]), "x"(inputs), "i"(2 * Lane));
    return Vector(tied);
  }
};

struct QuadLanes : FloatLanes {
  static constexpr Word kWord = Word::kQuad;

  template <int Lane>
  static HWY_INLINE Vector add(Vector sum, float32x4_t inputs, float32x4_t weights) {
    float32x4_t tied = sum.raw;
    asm volatile(HEXRUN_NEWER_ISA "sdot %0.4s, %1.16b, %2.4b[%3]"
                 : "+w"(tied)
                 : "w"(weights), "w"(inputs), "i"(Lane));
    return Vector(tied);
  }
};

/// `smmla` multiplies two rows by two columns, over two quads. Until the tile is written, the sums
/// of each two rows are therefore squares of 2 by 2.
struct BySquares {
  template <int Rows, int Vectors, int Panels>
  class Tile : public Sums<Word::kQuad, Rows + Rows % 2, Vectors * Panels> {
   public:
    static constexpr int kLeastStep = 2;

    HWY_INLINE Tile(const ColumnTerms& terms, int64_t column) : Tile::Sums(terms, column) {
      swap_corners();
    }

    template <int Count>
    HWY_INLINE void add(const Operands<Rows>& at) {
      Vector inputs[Tile::kRows];
      HEXRUN_UNROLL
      for (int row = 0; row < Tile::kRows; ++row) {
        const float* words = at.inputs[HWY_MIN(row, Rows - 1)] + at.k;
        inputs[row] = load(words, Count);
        if (row % 2 == 1) {
          swap_corners(inputs[row - 1], inputs[row]);
        }
      }
      HEXRUN_UNROLL
      for (int i = 0; i < Count * Vectors * Panels; ++i) {
        const int step = i / (2 * Vectors * Panels);
        const int half = i % (2 * Vectors * Panels);
        const Vector weights = load(at.panel(half / (2 * Vectors)) +
                                    (2 * step * Vectors + half % (2 * Vectors)) * kLanes);
        HEXRUN_UNROLL
        for (int row = 0; row < Rows; row += 2) {
          Vector& sum = this->sums_[row + half % 2][half / 2];
          sum = multiply(sum, inputs[row + step].raw, weights.raw);
        }
      }
    }

    template <int Used>
    HWY_INLINE void write(const GemmBlock& block, int64_t first_row, int64_t column, int64_t last) {
      swap_corners();
      Tile::Sums::template write<Used>(block, first_row, column, last);
    }

   private:
    static HWY_INLINE Vector multiply(Vector sum, float32x4_t inputs, float32x4_t weights) {
      float32x4_t tied = sum.raw;
      asm volatile(HEXRUN_NEWER_ISA "smmla %0.4s, %1.16b, %2.16b"
                   : "+w"(tied)
                   : "w"(inputs), "w"(weights));
      return Vector(tied);
    }

    /// Turns two rows into two squares, or back.
    static HWY_INLINE void swap_corners(Vector& upper, Vector& lower) {
      const Vector left = hn::ConcatLowerLower(kFloats, lower, upper);
      lower = hn::ConcatUpperUpper(kFloats, lower, upper);
      upper = left;
    }

    HWY_INLINE void swap_corners() {
      HEXRUN_UNROLL
      for (int row = 0; row < Rows; row += 2) {
        HEXRUN_UNROLL
        for (int v = 0; v < Vectors * Panels; ++v) {
          swap_corners(this->sums_[row][v], this->sums_[row + 1][v]);
        }
      }
    }
  };
};

struct HalfStep {
  static constexpr Word kWord = Word::kHalves;

  static HWY_INLINE Vector add(Vector sum, Vector input, Vector weights) {
    float32x4_t tied = sum.raw;
    asm volatile(HEXRUN_NEWER_ISA "fmla %0.8h, %1.8h, %2.8h"
                 : "+w"(tied)
                 : "w"(weights.raw), "w"(input.raw));
    return Vector(tied);
  }
};

inline void to_halves(Extent extent, ConstRows input, RowsOf<uint16_t> output) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* from = input.data + row * input.stride;
    uint16_t* to = output.data + row * output.stride;
    for_each_vector(extent.columns, [=](int64_t i, int64_t count) HWY_ATTR {
      const uint16x4_t halves = vreinterpret_u16_f16(vcvt_f16_f32(load(from + i, count).raw));
      uint16_t part[kLanes];
      vst1_u16(count >= kLanes ? to + i : part, halves);
      if (count < kLanes) {
        copy_part(part, to + i, count);
      }
    });
  }
}

/// Each lane has two sums in fp16, of the even terms and of the odd. Short runs of them are added
/// up in fp32, since a long one would lose most of its digits.
struct ByHalves {
  template <int Rows, int Vectors, int Panels>
  class Tile : public Broadcast<HalfStep>::Tile<Rows, Vectors, Panels> {
    using Base = Broadcast<HalfStep>::Tile<Rows, Vectors, Panels>;

   public:
    static constexpr int64_t kLongestRun = 128;

    HWY_INLINE Tile(const ColumnTerms& terms, int64_t column) : Base(terms, column) {
      this->update([&](Vector bias, int row, int v) HWY_ATTR {
        totals_[row][v] = bias;
        return hn::Zero(kFloats);
      });
    }

    HWY_INLINE void end_run(int64_t words) {
      pending_ += words;
      if (pending_ >= kLongestRun) {
        pending_ = 0;
        this->update([&](Vector sums, int row, int v) HWY_ATTR {
          totals_[row][v] = total(sums, row, v);
          return hn::Zero(kFloats);
        });
      }
    }

    template <int Used>
    HWY_INLINE void write(const GemmBlock& block, int64_t first_row, int64_t column, int64_t last) {
      this->update([&](Vector sums, int row, int v) HWY_ATTR { return total(sums, row, v); });
      Base::template write<Used>(block, first_row, column, last);
    }

   private:
    HWY_INLINE Vector total(Vector sums, int row, int v) const {
      const float16x8_t halves = vreinterpretq_f16_f32(sums.raw);
      const Vector both(vpaddq_f32(vcvt_f32_f16(vget_low_f16(halves)), vcvt_high_f32_f16(halves)));
      return hn::Add(totals_[row][v], both);
    }

    Vector totals_[Rows][Vectors * Panels];
    int64_t pending_ = 0;
  };
};

// The gains are those of the instructions' widths, less what feeding them takes.
inline constexpr QuadKernels kDotQuads{.gemm = gemm<ByLane<QuadLanes>>, .gain = 4, .flip = 0x80};
inline constexpr QuadKernels kSquareQuads{
    .gemm = gemm<BySquares>, .gain = 7, .flip = 0x80, .together = 2};
inline constexpr HalfKernels kHalves{.gemm = gemm<ByHalves>, .gain = 1.6, .convert = to_halves};

constexpr Kernels neon_with(QuadKernels quads = {}, HalfKernels halves = {}) {
  return kernels_with<ByLane<FloatLanes>, ByLane<PairLanes>>(quads, halves);
}

inline constexpr Kernels kKernels = neon_with();
inline constexpr Kernels kDotKernels = neon_with(kDotQuads, kHalves);
inline constexpr Kernels kMatrixKernels = neon_with(kSquareQuads, kHalves);

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
#endif
