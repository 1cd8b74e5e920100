// The kernels that multiply compact weights by an input of floats.
//
// A code is not shifted down to its word's lowest bits. It is only masked, which leaves it
// multiplied by a power of two, and `prepare` has divided the input by that power. So a weight
// costs a mask, a conversion and a multiply-add.

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_COMPACT_FLOATS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_COMPACT_FLOATS_INL
#undef HEXRUN_CPU_COMPACT_FLOATS_INL
#else
#define HEXRUN_CPU_COMPACT_FLOATS_INL
#endif

#include <numeric>

#include "cpu/compact/panel-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

template <int Bits>
struct FloatsByCodes {
  static constexpr int kPerWord = 32 / Bits;

  /// The last code holds the word's sign bit, so that one is shifted.
  static constexpr float weight_of(int place) {
    return place == kPerWord - 1 ? 1 : static_cast<float>(1 << (place * Bits));
  }

  template <int Place>
  static HWY_INLINE Vector weighted_code(IntegerVector words) {
    if constexpr (Place == kPerWord - 1) {
      return hn::ConvertTo(kFloats, shift_down<Place * Bits>(words));
    } else {
      const IntegerVector mask = hn::Set(kIntegers, ((1 << Bits) - 1) << (Place * Bits));
      return hn::ConvertTo(kFloats, hn::And(words, mask));
    }
  }

  static void prepare(const CompactLayout& layout, const float* row, int64_t count, std::byte* to) {
    auto* scaled = reinterpret_cast<float*>(to);
    std::fill(std::copy_n(row, count, scaled), scaled + layout.k, 0.0F);
    for (int64_t block = 0; block < layout.k / layout.block; ++block) {
      float sums[kPerWord] = {};
      for (int64_t k = block * layout.block; k < (block + 1) * layout.block; k += kPerWord) {
        HEXRUN_UNROLL
        for (int place = 0; place < kPerWord; ++place) {
          sums[place] += scaled[k + place];
          scaled[k + place] *= 1 / weight_of(place);
        }
      }
      scaled[layout.k + block] = std::accumulate(sums, sums + kPerWord, 0.0F);
    }
  }

  static void gemv(const CompactArgs& args) {
    constexpr int kChains = 4;  // Of sums for each vector, which hide a multiply's latency.
    const CompactLayout layout = args.layout;
    const auto* row = reinterpret_cast<const float*>(args.a.data);
    const std::byte* at = args.b;
    for (int64_t column = 0; column < args.extent.columns; column += kCompactWidth) {
      PanelSums panel(args.bias + column);
      const float* x = row;
      for (const float* sum = row + layout.k; x != row + layout.k; ++sum) {
        const BlockParameters<Bits> parameters(layout, at);
        Vector dots[kChains][kCompactVectors];
        for_each_index<kChains * kCompactVectors>(
            [&](auto i) HWY_ATTR { dots[i % kChains][i / kChains] = hn::Zero(kFloats); });
        for (const float* end = x + layout.block; x != end; x += kPerWord, at += kWordRowBytes) {
          prefetch_weights(at, kWordRowBytes);
          for_each_index<kPerWord * kCompactVectors>([&](auto i) HWY_ATTR {
            constexpr int kPlace = decltype(i)::value / kCompactVectors;
            const int v = i % kCompactVectors;
            Vector& dot = dots[kPlace % kChains][v];
            dot = hn::MulAdd(weighted_code<kPlace>(load_words(at, v)), splat(x[kPlace]), dot);
          });
        }
        HEXRUN_UNROLL
        for (int v = 0; v < kCompactVectors; ++v) {
          const Vector dot =
              hn::Add(hn::Add(dots[0][v], dots[1][v]), hn::Add(dots[2][v], dots[3][v]));
          const Vector centred = hn::NegMulAdd(parameters.zeros[v], splat(*sum), dot);
          panel.sums[v] = hn::MulAdd(centred, parameters.scales[v], panel.sums[v]);
        }
      }
      panel.store_to(args.c.data + column, args.extent.columns - column);
    }
  }

  static void expand(const CompactLayout& layout, const std::byte* at, Rows to) {
    for (int64_t k = 0; k < layout.k;) {
      const BlockParameters<Bits> parameters(layout, at);
      for (const int64_t end = k + layout.block; k < end; k += kPerWord, at += kWordRowBytes) {
        for_each_index<kPerWord * kCompactVectors>([&](auto i) HWY_ATTR {
          constexpr int kPlace = decltype(i)::value / kCompactVectors;
          const int v = i % kCompactVectors;
          const Vector centred = hn::MulSub(weighted_code<kPlace>(load_words(at, v)),
                                            splat(1 / weight_of(kPlace)), parameters.zeros[v]);
          store(hn::Mul(centred, parameters.scales[v]),
                to.data + (k + kPlace) * to.stride + v * kLanes);
        });
      }
    }
  }
};

template <class Stored>
struct FloatsByFloats {
  static constexpr int64_t kRowBytes = kCompactWidth * sizeof(Stored);

  static void prepare(const CompactLayout& /*layout*/, const float* row, int64_t count,
                      std::byte* to) {
    std::copy_n(row, count, reinterpret_cast<float*>(to));
  }

  static void gemv(const CompactArgs& args) {
    constexpr int kChains = 4;
    const int64_t count = args.layout.k;
    const auto* x = reinterpret_cast<const float*>(args.a.data);
    const std::byte* at = args.b;
    for (int64_t column = 0; column < args.extent.columns; column += kCompactWidth) {
      Vector dots[kChains][kCompactVectors];
      for_each_index<kChains * kCompactVectors>(
          [&](auto i) HWY_ATTR { dots[i % kChains][i / kChains] = hn::Zero(kFloats); });
      const auto add_row = [&](Vector(&chain)[kCompactVectors], int64_t k) HWY_ATTR {
        HEXRUN_UNROLL
        for (int v = 0; v < kCompactVectors; ++v) {
          chain[v] = hn::MulAdd(load_widened<Stored>(at, v), splat(x[k]), chain[v]);
        }
        at += kRowBytes;
      };
      int64_t k = 0;
      for (; k + kChains <= count; k += kChains) {
        prefetch_weights(at, kChains * kRowBytes);
        for_each_index<kChains>([&](auto i) HWY_ATTR { add_row(dots[i], k + i); });
      }
      for (; k < count; ++k) {
        add_row(dots[0], k);
      }
      PanelSums panel(args.bias + column);
      HEXRUN_UNROLL
      for (int v = 0; v < kCompactVectors; ++v) {
        const Vector dot =
            hn::Add(hn::Add(dots[0][v], dots[1][v]), hn::Add(dots[2][v], dots[3][v]));
        panel.sums[v] = hn::Add(panel.sums[v], dot);
      }
      panel.store_to(args.c.data + column, args.extent.columns - column);
    }
  }

  static void expand(const CompactLayout& layout, const std::byte* at, Rows to) {
    const int64_t count = layout.k;
    for (int64_t k = 0; k < count; ++k, at += kRowBytes) {
      HEXRUN_UNROLL
      for (int v = 0; v < kCompactVectors; ++v) {
        store(load_widened<Stored>(at, v), to.data + k * to.stride + v * kLanes);
      }
    }
  }
};

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
