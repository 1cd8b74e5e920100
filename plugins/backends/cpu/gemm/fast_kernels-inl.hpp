// The micro-kernels of the fast GEMM. Of each four steps of K, the first two are one pair of
// Winograd's inner product, and the others are plain. That loads the FMA pipes and the FADD pipes
// about equally.
//
// They are for AVX2 alone, and AVX-512's tables share them. On Zen 4, the same loop in 512 bits
// runs at 0.93 of the FMA peak, or at 1.13 with half as many broadcasts, which is too little.

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_GEMM_FAST_KERNELS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_GEMM_FAST_KERNELS_INL
#undef HEXRUN_CPU_GEMM_FAST_KERNELS_INL
#else
#define HEXRUN_CPU_GEMM_FAST_KERNELS_INL
#endif

#include <bit>
#include <cmath>

#include "common/outlier_rule.hpp"
#include "cpu/gemm/fast_kernels.hpp"
#include "cpu/simd/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX2

/// With 16 registers, the sums take 8, two rows of B take 4, and a pair needs 4 more.
inline constexpr int kFastMr = 4;
inline constexpr int64_t kFastNr = 2 * kLanes;
inline constexpr int64_t kFastTile = kFastMr * kFastNr;

/// The first-level cache holds a panel of B with this many rows.
inline constexpr int64_t kFastPanelDepth = 20480 / sizeof(float) / kFastNr;

/// A sum of one quarter of a matrix or of two. The quarters are numbered in row-major order.
struct QuarterSum {
  int first;
  int second = 0;
  float sign = 0;  ///< Of the second.
};

inline constexpr std::array<QuarterSum, kStrassenProducts> kStrassenA{
    {{0, 3, 1}, {2, 3, 1}, {0}, {3}, {0, 1, 1}, {2, 0, -1}, {1, 3, -1}}};
inline constexpr std::array<QuarterSum, kStrassenProducts> kStrassenB{
    {{0, 3, 1}, {0}, {1, 3, -1}, {2, 0, -1}, {3}, {0, 1, 1}, {2, 3, 1}}};

/// Copies a row into the buffer, times the factors. Returns the power of two that is nearest to its
/// root mean square. Returns 0 if that is out of the range in which it is known, or if a few
/// outliers make up most of it. They would spoil a result that gives them little weight.
HWY_INLINE float balance_row(const BandSource& source, int64_t row, int64_t padded_k, float* to) {
  const GemmArgs& args = source.rows;
  Vector magnitudes = hn::Zero(kFloats);
  Vector energies[2] = {hn::Zero(kFloats), hn::Zero(kFloats)};
  const float* factors = source.factors;
  float* const end = to + padded_k;
  for (int64_t tap = 0; row < args.m && tap < args.taps; ++tap, factors += args.k, to += args.k) {
    const float* from = args.indirection != nullptr
                            ? static_cast<const float*>(args.indirection[tap * args.m + row])
                            : static_cast<const float*>(args.a.data) + row * args.a.stride;
    for_each_vector(args.k, [&](int64_t i, int64_t count) HWY_ATTR HEXRUN_INLINE_LAMBDA {
      const Vector x = hn::Mul(load(from + i, count), load(factors + i));
      store(x, to + i);
      energies[0] = hn::MulAdd(x, x, energies[0]);
      magnitudes = hn::Add(magnitudes, hn::Abs(x));
      std::swap(energies[0], energies[1]);
    });
  }
  const float energy = sum_of_lanes(hn::Add(energies[0], energies[1]));
  const float mean = energy / static_cast<float>(args.taps * args.k);
  // The participation ratio, (sum of |x|)^2 / sum of x^2, counts the elements that matter.
  const float magnitude = sum_of_lanes(magnitudes);
  const bool is_spread = magnitude * magnitude >= source.least_participation * energy;
  if (HWY_UNLIKELY(!(is_spread && mean >= kMinReliableEnergy && mean < 1 / kMinReliableEnergy))) {
    std::fill(end - padded_k, end, 0);
    return 0;
  }
  std::fill(to, end, 0);
  // This halves the biased exponent's distance from 127.
  return std::bit_cast<float>(((std::bit_cast<uint32_t>(mean) >> 23) + 128) / 2 << 23);
}

template <bool IsStrassen>
HWY_INLINE void pack_band_as(const BandSource& source, int64_t band, const PackedRows& packed) {
  constexpr int kHalves = IsStrassen ? 2 : 1;
  constexpr int kProducts = IsStrassen ? kStrassenProducts : 1;
  const int64_t depth = packed.depth;
  const int64_t product_stride = packed.bands * kFastMr * depth;
  for (int row = 0; row < kFastMr; ++row) {
    Vector inverses[kHalves];
    const float* halves[kHalves];
    for (int half = 0; half < kHalves; ++half) {
      float* buffer = source.buffer + half * (kHalves * depth + kLanes);
      const float scale =
          balance_row(source, source.first + half * kFastMr + row, kHalves * depth, buffer);
      packed.scales[(band * kHalves + half) * kFastMr + row] = scale;
      inverses[half] = splat(scale != 0 ? 1 / scale : 0);
      halves[half] = buffer;
    }
    Vector pairs[kProducts];
    std::fill_n(pairs, kProducts, hn::Zero(kFloats));
    float* to = packed.operands + band * kFastMr * depth + row * kLanes;
    for (int64_t k = 0; k < depth; k += kLanes, to += kFastMr * kLanes) {
      const auto quarter = [&](int index) HWY_ATTR HEXRUN_INLINE_LAMBDA {
        return hn::Mul(load(halves[index / 2 % kHalves] + index % 2 * depth + k),
                       inverses[index / 2 % kHalves]);
      };
      const Vector quarters[4] = {quarter(0), quarter(IsStrassen), quarter(2 * IsStrassen),
                                  quarter(3 * IsStrassen)};
      HEXRUN_UNROLL
      for (int product = 0; product < kProducts; ++product) {
        const auto [first, second, sign] = IsStrassen ? kStrassenA[product] : QuarterSum{0};
        const Vector x = sign == 0 ? quarters[first]
                                   : (sign > 0 ? hn::Add(quarters[first], quarters[second])
                                               : hn::Sub(quarters[first], quarters[second]));
        store(x, to + product * product_stride);
        pairs[product] = hn::MulAdd(x, hn::Shuffle2301(x), pairs[product]);
      }
    }
    const auto starts_pair =
        hn::Eq(hn::And(hn::Iota(kIntegers, 0), hn::Set(kIntegers, 3)), hn::Zero(kIntegers));
    HEXRUN_UNROLL
    for (int product = 0; product < kProducts; ++product) {
      packed.pair_sums[(product * packed.bands + band) * kFastMr + row] =
          sum_of_lanes(hn::IfThenElseZero(hn::RebindMask(kFloats, starts_pair), pairs[product]));
    }
  }
}

inline void pack_band(const BandSource& source, int64_t band, const PackedRows& packed) {
  packed.is_strassen ? pack_band_as<true>(source, band, packed)
                     : pack_band_as<false>(source, band, packed);
}

/// Some rows of one product's B, balanced.
struct FastPanel {
  HWY_ALIGN float weights[kFastPanelDepth * kFastNr];
  HWY_ALIGN float pair_sums[kFastNr];  ///< The sum of b0 x b1.
};

/// Reads one quarter of B. A vector beyond B's last column repeats another, with a factor of 0.
class QuarterOfB {
 public:
  HWY_INLINE QuarterOfB(const FastGemmArgs& args, int quarter, int64_t first_k, float sign)
      : stride_(args.b_stride[quarter % 2]),
        second_vector_(stride_ > kLanes ? kLanes : 0),
        rows_left_(args.k - (quarter / 2 * args.a.depth + first_k)),
        weights_(args.b[quarter % 2] + std::min(args.k - rows_left_, args.k - 1) * stride_),
        row_factors_(args.row_factors + (args.k - rows_left_)) {
    for (int v = 0; v < 2; ++v) {
      column_factors_[v] =
          hn::Mul(load(args.column_factors + quarter % 2 * kFastNr + v * kLanes), splat(sign));
    }
  }

  /// The rows that B has from the first.
  int64_t rows_left() const { return rows_left_; }

  /// Gives a row, times the factors, or adds that to it. One beyond B's last has a factor of 0.
  template <bool Adds, bool MayBeBeyond>
  HWY_INLINE void read(int64_t k, Vector (&row)[2]) {
    const Vector factor = splat(row_factors_[k]);
    HEXRUN_UNROLL
    for (int v = 0; v < 2; ++v) {
      const Vector x = hn::Mul(load(weights_ + v * second_vector_), column_factors_[v]);
      row[v] = Adds ? hn::MulAdd(x, factor, row[v]) : hn::Mul(x, factor);
    }
    weights_ += !MayBeBeyond || k + 1 < rows_left_ ? stride_ : 0;
  }

 private:
  int64_t stride_;
  int64_t second_vector_;
  int64_t rows_left_;
  const float* weights_;
  const float* row_factors_;
  Vector column_factors_[2];
};

template <bool HasSecond>
HWY_NOINLINE void pack_fast_panel(const FastGemmArgs& args, QuarterSum sum, int64_t first_k,
                                  int64_t depth, FastPanel& panel) {
  QuarterOfB first(args, sum.first, first_k, 1);
  QuarterOfB second(args, sum.second, first_k, sum.sign);
  Vector pairs[2] = {hn::Zero(kFloats), hn::Zero(kFloats)};
  int64_t k = 0;
  const auto pack_until =
      [&]<bool MayBeBeyond>(int64_t end, std::bool_constant<MayBeBeyond>)
          HWY_ATTR HEXRUN_INLINE_LAMBDA {
            for (; k + 4 <= end; k += 4) {
              Vector rows[4][2];
              HEXRUN_UNROLL
              for (int i = 0; i < 4; ++i) {
                first.read<false, MayBeBeyond>(k + i, rows[i]);
                if constexpr (HasSecond) {
                  second.read<true, MayBeBeyond>(k + i, rows[i]);
                }
                HEXRUN_UNROLL
                for (int v = 0; v < 2; ++v) {
                  store(rows[i][v], panel.weights + (k + i) * kFastNr + v * kLanes);
                  pairs[v] = i == 1 ? hn::MulAdd(rows[0][v], rows[1][v], pairs[v]) : pairs[v];
                }
              }
            }
          };
  pack_until(std::min({depth, first.rows_left() - 1, second.rows_left() - 1}), std::false_type());
  pack_until(depth, std::true_type());
  store(pairs[0], panel.pair_sums);
  store(pairs[1], panel.pair_sums + kLanes);
}

using FastSums = Vector[kFastMr][2];

/// sums += (a0 + b1) (a1 + b0), for one row. The order of the instructions matters.
HWY_INLINE void add_pair(Vector (&sums)[2], const float* a, const Vector (&b0)[2],
                         const Vector (&b1)[2]) {
  __m256 left = sums[0].raw;
  __m256 right = sums[1].raw;
  asm volatile(
      "vbroadcastss %[a0], %%ymm12\n\tvbroadcastss %[a1], %%ymm13\n\t"
      "vaddps %%ymm12, %[b10], %%ymm14\n\tvaddps %%ymm13, %[b00], %%ymm15\n\t"
      "vfmadd231ps %%ymm14, %%ymm15, %[left]\n\t"
      "vaddps %%ymm12, %[b11], %%ymm12\n\tvaddps %%ymm13, %[b01], %%ymm13\n\t"
      "vfmadd231ps %%ymm12, %%ymm13, %[right]"
      : [left] "+x"(left), [right] "+x"(right)
      : [a0] "m"(a[0]), [a1] "m"(a[1]), [b00] "x"(b0[0].raw), [b01] "x"(b0[1].raw),
        [b10] "x"(b1[0].raw), [b11] "x"(b1[1].raw)
      : "xmm12", "xmm13", "xmm14", "xmm15");
  sums[0] = Vector{left};
  sums[1] = Vector{right};
}

/// Takes in one vector's length of K.
HWY_INLINE void add_fast_steps(FastSums& sums, const float* a, const float* b) {
  HEXRUN_UNROLL
  for (int step = 0; step < kLanes / 4 * 3; ++step) {
    const int k = step / 3 * 4 + (step % 3 == 0 ? 0 : step % 3 + 1);
    const Vector b0[2] = {load(b + k * kFastNr), load(b + k * kFastNr + kLanes)};
    const Vector b1[2] = {load(b + (k | 1) * kFastNr), load(b + (k | 1) * kFastNr + kLanes)};
    HEXRUN_UNROLL
    for (int row = 0; row < kFastMr; ++row) {
      if (k % 4 == 0) {
        add_pair(sums[row], a + row * kLanes + k, b0, b1);
      } else {
        const Vector factor = splat(a[row * kLanes + k]);
        sums[row][0] = multiply_add(sums[row][0], factor, b0[0]);
        sums[row][1] = multiply_add(sums[row][1], factor, b0[1]);
      }
    }
    asm volatile("" ::: "memory");  // Keeps each step's loads beside its multiplies.
  }
}

/// Undoes the scales of one tile, applies the epilogue, and stores it. `sum(row, v)` gives a
/// vector.
template <bool IsWhole, class Sum>
HWY_INLINE void store_fast_tile(const FastGemmArgs& args, Extent first, const Sum& sum) {
  const Vector low = splat(args.clamp.min);
  const Vector high = splat(args.clamp.max);
  const ConstRows residual = args.residual;
  const Rows c = args.c;
  const float* scales = args.a.scales + first.rows;
  HEXRUN_UNROLL
  for (int v = 0; v < 2; ++v) {
    const int64_t column = first.columns + v * kLanes;
    const int64_t count = IsWhole ? kLanes : args.extent.columns - column;
    if (count <= 0) {
      break;
    }
    const Vector column_scale = load(args.column_scales + column);
    const Vector bias = load(args.bias + column);
    HEXRUN_UNROLL
    for (int row = 0; row < kFastMr; ++row) {
      if (IsWhole || first.rows + row < args.extent.rows) {
        Vector x = hn::MulAdd(hn::Mul(sum(row, v), column_scale), splat(scales[row]), bias);
        if (residual.data != nullptr) {
          x = hn::Add(x,
                      load(residual.data + (first.rows + row) * residual.stride + column, count));
        }
        store(clamp(x, low, high), c.data + (first.rows + row) * c.stride + column, count);
      }
    }
  }
}

/// The tiles of Strassen's seven products make four of C.
template <bool IsWhole>
HWY_NOINLINE void store_strassen_tiles(const FastGemmArgs& args, int64_t band, const float* sums) {
  const int64_t stride = args.a.bands * kFastTile;
  for_each_index<4>([&](auto quarter) HWY_ATTR HEXRUN_INLINE_LAMBDA {
    const Extent first{(2 * band + quarter / 2) * kFastMr, quarter % 2 * kFastNr};
    store_fast_tile<IsWhole>(args, first, [&](int row, int v) HWY_ATTR HEXRUN_INLINE_LAMBDA {
      const auto m = [&](int number) HWY_ATTR {
        return load(sums + (number - 1) * stride + row * kFastNr + v * kLanes);
      };
      // clang-format off
      switch (quarter) {
        case 0:  return hn::Add(hn::Add(m(1), m(4)), hn::Sub(m(7), m(5)));
        case 1:  return hn::Add(m(3), m(5));
        case 2:  return hn::Add(m(2), m(4));
        default: return hn::Add(hn::Sub(m(1), m(2)), hn::Add(m(3), m(6)));
      }
      // clang-format on
    });
  });
}

HWY_NOINLINE inline void store_partial_tile(const FastGemmArgs& args, int64_t band,
                                            const float* sums) {
  store_fast_tile<false>(args, {band * kFastMr, 0}, [&](int row, int v) HWY_ATTR {
    return load(sums + row * kFastNr + v * kLanes);
  });
}

/// A tile's residual, or its place in C, takes a while to arrive, so it is asked for before the
/// multiplies.
HWY_INLINE void prefetch_band(ConstRows matrix, int64_t first_row, int64_t rows, int64_t columns) {
  for (int64_t row = first_row; row < first_row + rows; ++row) {
    for (int64_t column = 0; column < columns; column += 16) {
      __builtin_prefetch(matrix.data + row * matrix.stride + column);
    }
  }
}

/// One product, for the part of K that the panel has.
struct FastPass {
  int64_t product;
  int64_t first_k;
  int64_t depth;
  bool is_last;  ///< Whether the tiles of C are whole after it.
};

HWY_NOINLINE inline void multiply_bands(const FastGemmArgs& args, FastPass pass,
                                        const FastPanel& panel, Prefetch& prefetch) {
  const PackedRows& rows = args.a;
  const int64_t halves = rows.is_strassen ? 2 : 1;
  const char* prefetched = prefetch.next;
  const int64_t step = prefetch.step;
  for (int64_t band = 0; band < rows.bands; ++band) {
    const int64_t tile = pass.product * rows.bands + band;
    float* held = args.sums + tile * kFastTile;
    if (pass.is_last) {
      const ConstRows awaited = args.residual.data != nullptr ? args.residual : args.c;
      prefetch_band(awaited, band * halves * kFastMr, halves * kFastMr, halves * kFastNr);
    }
    FastSums sums;
    HEXRUN_UNROLL
    for (int i = 0; i < 2 * kFastMr; ++i) {
      const Vector start = pass.first_k == 0
                               ? hn::Neg(splat(rows.pair_sums[tile * kFastMr + i / 2]))
                               : load(held + i * kLanes);
      sums[i / 2][i % 2] = hn::Sub(start, load(panel.pair_sums + i % 2 * kLanes));
    }
    const float* a = rows.operands + (tile * rows.depth + pass.first_k) * kFastMr;
    for (const float *b = panel.weights, *end = b + pass.depth * kFastNr; b != end;
         b += kLanes * kFastNr, a += kLanes * kFastMr) {
      __builtin_prefetch(std::exchange(prefetched, prefetched + step), 0, 2);
      add_fast_steps(sums, a, b);
    }
    const bool is_whole = (band + 1) * halves * kFastMr <= args.extent.rows &&
                          args.extent.columns == halves * kFastNr;
    if (pass.is_last && is_whole && !rows.is_strassen) {
      store_fast_tile<true>(args, {band * kFastMr, 0},
                            [&](int row, int v)
                                HWY_ATTR HEXRUN_INLINE_LAMBDA { return sums[row][v]; });
      continue;
    }
    HEXRUN_UNROLL
    for (int i = 0; i < 2 * kFastMr; ++i) {
      store(sums[i / 2][i % 2], held + i * kLanes);
    }
    if (pass.is_last) {
      const auto store_strassen =
          is_whole ? store_strassen_tiles<true> : store_strassen_tiles<false>;
      (rows.is_strassen ? store_strassen : store_partial_tile)(args, band,
                                                               args.sums + band * kFastTile);
    }
  }
  prefetch.next = prefetched;
}

inline void fast_multiply(const FastGemmArgs& args) {
  const int64_t products = args.a.is_strassen ? kStrassenProducts : 1;
  const int64_t steps = args.a.depth / kLanes;
  const int64_t parts = (args.a.depth + kFastPanelDepth - 1) / kFastPanelDepth;
  const int64_t iterations = products * args.a.bands * steps;
  Prefetch prefetch{args.next_weights.data(),
                    HWY_MIN((std::ssize(args.next_weights) + iterations - 1) / iterations, 64)};
  FastPanel panel;
  for (int64_t product = 0; product < products; ++product) {
    const QuarterSum sum = args.a.is_strassen ? kStrassenB[product] : QuarterSum{0};
    for (int64_t part = 0; part < parts; ++part) {
      const int64_t first_k = part * steps / parts * kLanes;
      const int64_t depth = (part + 1) * steps / parts * kLanes - first_k;
      (sum.sign != 0 ? pack_fast_panel<true> : pack_fast_panel<false>)(args, sum, first_k, depth,
                                                                       panel);
      multiply_bands(args, {product, first_k, depth, product + 1 == products && part + 1 == parts},
                     panel, prefetch);
    }
  }
}

extern constexpr FastGemmKernels kFastGemmKernels{kFastMr, kFastNr, pack_band, fast_multiply};

#endif

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
