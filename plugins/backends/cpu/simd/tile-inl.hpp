// A tile of a matrix product's sums, which stays in registers for the whole depth.
// Highway includes this once for each instruction set.
#if defined(HEXRUN_CPU_TILE) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_TILE
#undef HEXRUN_CPU_TILE
#else
#define HEXRUN_CPU_TILE
#endif

#include "cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

inline constexpr int kTileRows = 6;

/// Six rows of sums, a row of weights and one input fill 16 registers, or 29 of 32.
inline constexpr int kPanelVectors = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;
inline constexpr int64_t kPanelWidth = kPanelVectors * kLanes;

/// Where a tile's operands are: word `k` of each input row, and that row of its first panel.
template <int Rows>
struct Operands {
  /// Unless later panels' addresses are hidden, the compiler keeps one for each load, and spills.
  HWY_INLINE const float* panel(int index) const {
    const float* first = weights + index * panel_stride;
    if (index > 0) {
      HEXRUN_KEEP_IN_REGISTER(first);
    }
    return first;
  }

  const float* const (&inputs)[Rows];
  int64_t k;
  const float* weights;
  int64_t panel_stride;
};

/// What every kind of tile has. For integer words, the vectors hold the bits of integers.
///
/// A kind adds `add<Count>(operands)`, which takes in `Count` words of depth: `kLeastStep`, or
/// `kGemmUnroll`. It may also replace `write`.
template <Word Kind, int Rows, int Across>
class Sums {
 public:
  static constexpr int kRows = Rows;
  static constexpr int kLeastStep = 1;

  /// If it is not 0, `end_run(words)` is called after at most about this many words.
  static constexpr int64_t kLongestRun = 0;

  HWY_INLINE Sums(const ColumnTerms& terms, int64_t column) {
    HEXRUN_UNROLL
    for (int v = 0; v < Across; ++v) {
      const Vector first = start(terms, column + v * kLanes);
      HEXRUN_UNROLL
      for (int row = 0; row < Rows; ++row) {
        sums_[row][v] = first;
      }
    }
  }

  /// Writes `Used` rows. Only the last vector of each may be partial: it has `last` columns.
  template <int Used>
  HWY_INLINE void write(const GemmBlock& block, int64_t first_row, int64_t column, int64_t last) {
    const auto width = [last](int v) { return v + 1 < Across ? kLanes : last; };
    if (is_integer(Kind) && block.terms.bias != nullptr) {
      update<Used>([&](Vector sum, int, int v) HWY_ATTR {
        const Vector scale =
            hn::Mul(load(block.terms.scales + column + v * kLanes), splat(block.terms.scale));
        return hn::MulAdd(hn::ConvertTo(kFloats, hn::BitCast(kIntegers, sum)), scale,
                          load(block.terms.bias + column + v * kLanes));
      });
    }
    if (const ConstRows residual = block.residual; residual.data != nullptr) {
      const float* from = residual.data + first_row * residual.stride + column;
      update<Used>([&](Vector sum, int row, int v) HWY_ATTR {
        return hn::Add(sum, load(from + row * residual.stride + v * kLanes, width(v)));
      });
    }
    if (const float low = block.bounds.low; low > -kInfinity) {
      update<Used>([&](Vector sum, int, int) HWY_ATTR { return at_least(splat(low), sum); });
    }
    if (const float high = block.bounds.high; high < kInfinity) {
      update<Used>([&](Vector sum, int, int) HWY_ATTR { return at_most(splat(high), sum); });
    }
    const int64_t stride = block.output.stride;
    float* to = block.output.data + first_row * stride + column;
    update<Used>([&](Vector sum, int row, int v) HWY_ATTR {
      store(sum, to + row * stride + v * kLanes, width(v));
      return sum;
    });
  }

 protected:
  template <int Used = Rows, class Change>
  HWY_INLINE void update(const Change& change) {
    HEXRUN_UNROLL
    for (int i = 0; i < Used * Across; ++i) {
      Vector& sum = sums_[i / Across][i % Across];
      sum = change(sum, i / Across, i % Across);
    }
  }

  Vector sums_[Rows][Across];

 private:
  static HWY_INLINE Vector start(const ColumnTerms& terms, int64_t column) {
    if constexpr (Kind == Word::kQuad) {
      const IntegerVector totals = hn::LoadU(kIntegers, terms.weight_totals + column);
      return hn::BitCast(kFloats, hn::Mul(totals, hn::Set(kIntegers, -terms.input_zero)));
    } else {
      return is_integer(Kind) || terms.bias == nullptr ? hn::Zero(kFloats)
                                                       : load(terms.bias + column);
    }
  }
};

/// Multiplies each input word, in every lane, by a row of weights. The tile is `Panels` panels side
/// by side. `Step` has the `kWord`, and `add(sum, input, weights)`.
template <class Step>
struct Broadcast {
  template <int Rows, int Vectors, int Panels>
  class Tile : public Sums<Step::kWord, Rows, Vectors * Panels> {
   public:
    HWY_INLINE Tile(const ColumnTerms& terms, int64_t column) : Tile::Sums(terms, column) {}

    template <int Count>
    HWY_INLINE void add(const Operands<Rows>& at) {
      HEXRUN_UNROLL
      for (int i = 0; i < Count * Panels; ++i) {
        const int k = i / Panels;
        const int panel = i % Panels;
        Vector factors[Vectors];
        HEXRUN_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          factors[v] = load(at.panel(panel) + (k * Vectors + v) * kLanes);
        }
        HEXRUN_UNROLL
        for (int row = 0; row < Rows; ++row) {
          const Vector input = load_splat(at.inputs[row] + at.k, k);
          HEXRUN_UNROLL
          for (int v = 0; v < Vectors; ++v) {
            Vector& sum = this->sums_[row][panel * Vectors + v];
            sum = Step::add(sum, input, factors[v]);
          }
        }
      }
    }
  };
};

struct FloatStep {
  static constexpr Word kWord = Word::kFloat;
  static HWY_INLINE Vector add(Vector sum, Vector input, Vector weights) {
    return add_product(sum, input, weights);
  }
};

/// Integer products by shifts, for any CPU. The inputs of quads are unsigned.
template <Word Kind>
struct PortableStep {
  static constexpr Word kWord = Kind;
  static constexpr int kBits = Kind == Word::kQuad ? 8 : 16;

  static HWY_INLINE Vector add(Vector sum, Vector input, Vector weights) {
    IntegerVector total = hn::BitCast(kIntegers, sum);
    for (int below = 0; below < 32; below += kBits) {
      const auto part = [below](Vector words) HWY_ATTR {
        return hn::ShiftRight<32 - kBits>(hn::ShiftLeftSame(hn::BitCast(kIntegers, words), below));
      };
      const IntegerVector mask = hn::Set(kIntegers, Kind == Word::kQuad ? 0xFF : -1);
      total = hn::Add(total, hn::Mul(hn::And(part(input), mask), part(weights)));
    }
    return hn::BitCast(kFloats, total);
  }
};

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
