// The int8 GEMM micro-kernel for x86 without VNNI, on `pmaddubsw`. It is exact for any input.
//
// That instruction sums each two neighbouring products in 16 bits, and saturates. But the inputs
// are not negative, so with W as the largest magnitude of a weight,
//
//   |sum of a x w| <= W x sum of a
//
// A network's activations are mostly small. So each tile first adds up its inputs, and then takes
// each step of 8 elements of K in the quickest of three ways that cannot saturate:
//
//   deep      four products share 16 bits                       2.5 instructions for a vector of 4
//   shallow   two do, which also holds if the weights' pairs fit  3
//   split     each product is by itself                           6

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_ARCH_X86_BYTE_GEMM_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_ARCH_X86_BYTE_GEMM_INL
#undef HEXRUN_CPU_ARCH_X86_BYTE_GEMM_INL
#else
#define HEXRUN_CPU_ARCH_X86_BYTE_GEMM_INL
#endif

#include "cpu/arch/x86/dots-inl.hpp"
#include "cpu/gemm/microkernel-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

#if HWY_TARGET <= HWY_SSE4

using BytePairs = LaneDotProduct<uint8_t, int8_t>;

HWY_INLINE IntegerVector add_shorts(IntegerVector a, IntegerVector b) {
  return hn::BitCast(kIntegers, hn::Add(hn::BitCast(Shorts(), a), hn::BitCast(Shorts(), b)));
}

/// Adds each two int16 to a sum. As in the other kernels, assembly ties the sum to its register.
HWY_INLINE void add_widened(IntegerVector& sum, IntegerVector shorts) {
#if HWY_TARGET == HWY_AVX2
  static constexpr __v16hi kOnes{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
  __m256i tied = sum.raw;
  __m256i term = shorts.raw;
  asm volatile("vpmaddwd %2, %1, %1\n\tvpaddd %1, %0, %0" : "+x"(tied), "+x"(term) : "m"(kOnes));
  sum = IntegerVector{tied};
#else
  sum = hn::Add(sum, add_short_pairs(shorts));
#endif
}

template <int Rows, int Vectors>
class BytePairTile : public Accumulators<BytePairs, Rows, Vectors> {
 public:
  using Ends = const uint8_t* const (&)[Rows];
  static constexpr int64_t kQuadBytes = 4 * Vectors * kLanes;  ///< Of B, for 4 elements of K.

  HWY_INLINE BytePairTile(const OutputStage& stage, int64_t column)
      : BytePairTile::Accumulators(stage, column) {}

  /// Takes in 8 elements of K.
  HWY_INLINE void deep(Ends a, int64_t k, const int8_t* b) {
    const auto weights = load_weights<2 * Vectors>(b);
    HEXRUN_UNROLL
    for (int row = 0; row < Rows; ++row) {
      const IntegerVector first = BytePairs::broadcast(a[row] + k, 0);
      const IntegerVector second = BytePairs::broadcast(a[row] + k, 4);
      HEXRUN_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        add_widened(this->sums_[row][v],
                    add_shorts(multiply_byte_pairs(first, weights[v]),
                               multiply_byte_pairs(second, weights[Vectors + v])));
      }
    }
  }

  /// Takes in 4 elements of K, or just those bytes of each 4 that the mask keeps.
  template <uint32_t Mask = ~0U>
  HWY_INLINE void shallow(Ends a, int64_t k, const int8_t* b) {
    auto weights = load_weights<Vectors>(b);
    if constexpr (Mask != ~0U) {
      HEXRUN_UNROLL
      for (IntegerVector& some : weights) {
        some = hn::And(some, hn::Set(kIntegers, static_cast<int32_t>(Mask)));
      }
    }
    HEXRUN_UNROLL
    for (int row = 0; row < Rows; ++row) {
      const IntegerVector inputs = BytePairs::broadcast(a[row] + k, 0);
      HEXRUN_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        add_widened(this->sums_[row][v], multiply_byte_pairs(inputs, weights[v]));
      }
    }
  }

  /// Takes in 4 elements of K.
  HWY_INLINE void split(Ends a, int64_t k, const int8_t* b) {
    shallow<0x00FF00FFU>(a, k, b);
    asm volatile(
        "" ::
            : "memory");  // Or the compiler keeps the operands for the second half, and spills.
    shallow<0xFF00FF00U>(a, k, b);
  }

 private:
  template <int Count>
  static HWY_INLINE std::array<IntegerVector, Count> load_weights(const int8_t* b) {
    std::array<IntegerVector, Count> weights;
    HEXRUN_UNROLL
    for (int i = 0; i < Count; ++i) {
      weights[i] = BytePairs::load_weights(b + 4 * i * kLanes);
    }
    return weights;
  }
};

/// The way in which a tile takes each step. A tap's last step may have only 4 elements.
class StepWays {
 public:
  static constexpr uint8_t kDeep = 0;
  static constexpr uint8_t kShallow = 1;
  static constexpr uint8_t kSplit = 3;

  const uint8_t* begin() const { return ways_.data(); }

  template <int Rows>
  HWY_INLINE void choose(const GemmArgs& args, int64_t first_row) {
    const ByteWeightBounds bounds = args.output_stage.bounds;
    const int32_t limit = INT16_MAX / std::max(bounds.largest, 1);
    const auto quad_limit = hn::Set(Shorts(), static_cast<int16_t>(limit));
    const auto pair_limit =
        hn::Set(Shorts(), static_cast<int16_t>(bounds.pairs_fit ? INT16_MAX : limit));
    const int64_t steps = (args.k + 7) / 8;
    // Short taps have too few deep steps to repay the search for them.
    if (bounds.pairs_fit && args.k < 4 * 8) {
      std::fill_n(ways_.begin(), args.taps * steps, kShallow);
      return;
    }
    int64_t careful = 0;
    for (int64_t tap = 0; tap < args.taps; ++tap) {
      for (int64_t k = 0; k < args.k; k += 4 * kLanes) {
        auto pairs = hn::Zero(Shorts());
        auto quads = pairs;
        HEXRUN_UNROLL
        for (int row = 0; row < Rows; ++row) {
          const auto* inputs =
              reinterpret_cast<const float*>(row_of_a<uint8_t>(args, tap, first_row + row) + k);
          const IntegerVector sums =
              multiply_byte_pairs(hn::BitCast(kIntegers, load(inputs, (args.k - k) / 4)),
                                  hn::Set(kIntegers, 0x01010101));
          pairs = hn::Max(pairs, hn::BitCast(Shorts(), sums));
          quads = hn::Max(quads, hn::BitCast(Shorts(), add_shorts(sums, hn::Shuffle2301(sums))));
        }
        const uint64_t not_deep = steps_over(quads, quad_limit);
        const uint64_t ways = not_deep + 2 * steps_over(pairs, pair_limit);
        std::memcpy(&ways_[tap * steps + k / 8], &ways, sizeof ways);
        careful += static_cast<int64_t>(not_deep * kOneInEachByte >> 56);
      }
    }
    // With many of both kinds, mispredicted branches would cost more than the deep steps gain.
    for (int64_t i = 0; 3 * careful > args.taps * steps && i < args.taps * steps; ++i) {
      ways_[i] |= kShallow;
    }
  }

 private:
  static constexpr uint64_t kOneInEachByte = 0x0101010101010101;

  /// Returns a byte for each step of the vector, which is 1 if any of its sums is over the limit.
  static HWY_INLINE uint64_t steps_over(hn::Vec<Shorts> sums, hn::Vec<Shorts> limit) {
    const hn::Repartition<int8_t, Shorts> bytes;
    const auto over = hn::BitCast(bytes, hn::VecFromMask(Shorts(), hn::Gt(sums, limit)));
    uint64_t bits = 0;
    hn::StoreMaskBits(bytes, hn::MaskFromVec(over), reinterpret_cast<uint8_t*>(&bits));
    // Each int16 has set two bits, so the lower of each can be tested with no carry out of the
    // byte.
    return ((bits & 0x55 * kOneInEachByte) + 0x7F * kOneInEachByte) >> 7 & kOneInEachByte;
  }

  std::array<uint8_t, kMaxIntegerK / 4 + sizeof(uint64_t)> ways_;
};

template <int Nr>
class BytePairKernel {
 public:
  template <int Rows>
  static HWY_NOINLINE void run_tiles(const GemmArgs& args, int64_t row, int64_t count,
                                     Prefetch& prefetch) {
    StepWays ways;
    for (; count > 0; --count, row += Rows) {
      ways.choose<Rows>(args, row);
      for (int64_t column = 0; column < args.n; column += Nr) {
        run_panel<Rows, Nr / kLanes>(args, {row, column, std::min<int64_t>(args.n - column, Nr)},
                                     ways.begin(), prefetch);
      }
    }
  }

 private:
  /// The place has all the panel's columns. It takes as few vectors as hold them.
  template <int Rows, int Vectors>
  static HWY_INLINE void run_panel(const GemmArgs& args, TilePlace place, const uint8_t* way,
                                   Prefetch& prefetch) {
    if constexpr (Vectors > 1) {
      if (HWY_UNLIKELY(place.last_vector_columns <= (Vectors - 1) * kLanes)) {
        return run_panel<Rows, Vectors - 1>(args, place, way, prefetch);
      }
    }
    using Tile = BytePairTile<Rows, Vectors>;
    const int8_t* b = static_cast<const int8_t*>(args.b) + place.column / Nr * args.panel_stride;
    const char* prefetched = prefetch.next;
    const int64_t prefetch_step = prefetch.step;
    Tile tile(args.output_stage, place.column);
    for (int64_t tap = 0; tap < args.taps; ++tap) {
      const int64_t whole = args.k & -8;
      const uint8_t* ends[Rows];
      HEXRUN_UNROLL
      for (int row = 0; row < Rows; ++row) {
        ends[row] = row_of_a<uint8_t>(args, tap, place.row + row) + whole;
      }
      for (int64_t k = -whole; k != 0; k += 8, b += 2 * Tile::kQuadBytes, ++way) {
        HEXRUN_KEEP_IN_REGISTER(k);
        __builtin_prefetch(std::exchange(prefetched, prefetched + prefetch_step), 0, 2);
        if (HWY_LIKELY(*way == StepWays::kDeep)) {
          tile.deep(ends, k, b);
        } else if (*way == StepWays::kShallow) {
          HEXRUN_KEEP_IN_REGISTER(k);  // Or the addresses that both ways read are spilt.
          tile.shallow(ends, k, b);
          tile.shallow(ends, k + 4, b + Tile::kQuadBytes);
        } else {
          tile.split(ends, k, b);
          tile.split(ends, k + 4, b + Tile::kQuadBytes);
        }
      }
      if (whole < args.k) {
        *way++ == StepWays::kSplit ? tile.split(ends, 0, b) : tile.shallow(ends, 0, b);
        b += Tile::kQuadBytes;
      }
    }
    prefetch.next = prefetched;
    place.last_vector_columns -= (Vectors - 1) * kLanes;
    tile.template store_tile<Rows>(args, place);
  }
};

/// With 4 rows, the sums, two rows of B and the products of one row of A fill 16 registers.
template <int Nr>
constexpr GemmKernel byte_pair_row(std::string_view name) {
  GemmKernel row = gemm_row<BytePairs, 4, Nr, BytePairKernel<Nr>>(name, /*speedup=*/1.4);
  row.k_unroll = 8;
  row.needs_headroom = true;
  return row;
}

#endif

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
