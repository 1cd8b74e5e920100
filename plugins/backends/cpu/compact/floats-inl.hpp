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
    const CompactLayout layout = args.layout;
    const auto* row = reinterpret_cast<const float*>(args.a.data);
    for_each_round(args, [&](const PanelStreams& panels, StreamSums& sums) HWY_ATTR {
      const float* x_sum = row + layout.k;
      int64_t at = 0;
      for (const float* x = row; x != row + layout.k; ++x_sum) {
        const int64_t block = std::exchange(at, at + header_bytes(layout));
        StreamSums dots;
        for_each_stream_vector([&](int i, int v) HWY_ATTR { dots[i].sums[v] = hn::Zero(kFloats); });
        for (const float* end = x + layout.block; x != end; x += kPerWord, at += kWordRowBytes) {
          for_each_index<kPerWord>([&](auto place) HWY_ATTR {
            const Vector one = splat(x[place]);
            HEXRUN_KEEP_IN_REGISTER(at);  // Otherwise the words would be held, and the sums spilt.
            for_each_stream_vector([&](int i, int v) HWY_ATTR {
              const Vector code =
                  weighted_code<decltype(place)::value>(load_words(panels[i] + at, v));
              dots[i].sums[v] = multiply_add(dots[i].sums[v], code, one);
            });
          });
        }
        with_header<Bits>(layout, [&](auto header) HWY_ATTR HEXRUN_INLINE_LAMBDA {
          for_each_stream_vector([&](int i, int v) HWY_ATTR {
            const Vector centred =
                hn::NegMulAdd(header.zeros(panels[i] + block, v), splat(*x_sum), dots[i].sums[v]);
            sums[i].sums[v] =
                hn::MulAdd(centred, header.scales(panels[i] + block, v), sums[i].sums[v]);
          });
        });
      }
    });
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
    const int64_t count = args.layout.k;
    const auto* x = reinterpret_cast<const float*>(args.a.data);
    for_each_round(args, [&](const PanelStreams& panels, StreamSums& sums) HWY_ATTR {
      for (int64_t k = 0; k < count; ++k) {
        for_each_stream_vector([&](int i, int v) HWY_ATTR {
          const Vector weights = load_widened<Stored>(panels[i] + k * kRowBytes, v);
          sums[i].sums[v] = multiply_add(sums[i].sums[v], weights, splat(x[k]));
        });
      }
    });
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
