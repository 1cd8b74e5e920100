// The kernels that multiply codes by an input which is rounded to int8, and the table of all the
// compact kernels.
//
// Each group of 32 elements of a row has its own scale, max|x| / 127. A group's dot product is
// exact in integers, and is then scaled and added in floats:
//
//   C += (dot x input_scale - zero x Σ x) x weight_scale
//
// An architecture supplies the dot products, as a `Dot` for each size of code:
//
//   kTakesSignedCodes            If true, codes of 8 bits first lose 128.
//   start(weights, x)            The dot products with four signed bytes, as an unfinished sum.
//   add(sum, weights, x)         A group has at most seven of these.
//   finish(sum)                  Gives an int32 in each lane.

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_COMPACT_INT8_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_COMPACT_INT8_INL
#undef HEXRUN_CPU_COMPACT_INT8_INL
#else
#define HEXRUN_CPU_COMPACT_INT8_INL
#endif

#include "cpu/compact/floats-inl.hpp"
#include "cpu/gemm/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

/// Makes a `Dot` of an instruction that adds four products to each 32-bit lane. `Multiply` takes
/// the codes first.
template <class Multiply, bool TakesSignedCodes = false>
struct LaneDot {
  static constexpr bool kTakesSignedCodes = TakesSignedCodes;
  static constexpr int kRows = 6;

  static HWY_INLINE IntegerVector start(IntegerVector codes, IntegerVector x) {
    return add(hn::Zero(kIntegers), codes, x);
  }
  static HWY_INLINE IntegerVector add(IntegerVector sum, IntegerVector codes, IntegerVector x) {
    return Multiply::multiply_add(sum, codes, x);
  }
  static HWY_INLINE IntegerVector finish(IntegerVector sum) { return sum; }
};

/// Each step multiplies four elements of a group.
inline constexpr int kGroupSteps = kInt8Group / 4;

/// On AMD's cores, a float's broadcast is only a load, where an integer's also takes a shuffle.
HWY_INLINE IntegerVector four_bytes(const std::byte* group, int step) {
  float lane = 0;
  __builtin_memcpy(&lane, group + step * 4, sizeof lane);
  return hn::BitCast(kIntegers, splat(lane));
}

template <class Dot, bool HasZeros>
HWY_INLINE Vector centred(IntegerVector dot, const Int8Group& group, Vector zero) {
  const Vector product = hn::ConvertTo(kFloats, Dot::finish(dot));
  if constexpr (HasZeros) {
    return hn::NegMulAdd(zero, splat(group.sum), hn::Mul(product, splat(group.scale)));
  } else {
    return hn::MulAdd(product, splat(group.scale), splat(group.offset));
  }
}

template <int Bits, class Dot>
class Int8ByCodes {
 public:
  static void prepare(const CompactLayout& layout, const float* row, int64_t count, std::byte* to) {
    auto* groups = reinterpret_cast<Int8Group*>(to + layout.k);
    for (int64_t k = 0; k < layout.k; k += kInt8Group) {
      if (k + kInt8Group <= count) {
        *groups++ = round_group(row + k, to + k);
      } else {
        float padded[kInt8Group] = {};
        std::copy_n(row + HWY_MIN(k, count), HWY_MAX(count - k, 0), padded);
        *groups++ = round_group(padded, to + k);
      }
    }
  }

  static void gemv(const CompactArgs& args) {
    with_header<Bits>(args.layout, [&]<class Header>(Header) HWY_ATTR { gemv_with<Header>(args); });
  }

  /// Each group becomes its scales, its zero points, and a row of words for each step.
  static void unpack(const CompactLayout& layout, const std::byte* at, std::byte* to) {
    auto* next = reinterpret_cast<float*>(to);
    for (int64_t k = 0; k < layout.k;) {
      const BlockParameters<Bits> parameters(layout, at);
      for (const int64_t end = k + layout.block; k < end; k += kInt8Group, at += kGroupBytes) {
        HEXRUN_UNROLL
        for (int v = 0; v < kCompactVectors; ++v) {
          float* column = next + v * kLanes;
          store(parameters.scales[v], column);
          store(hn::Sub(parameters.zeros[v], splat(kWeightBias)), column + kCompactWidth);
          for_each_index<kGroupSteps>([&](auto step) HWY_ATTR {
            const IntegerVector words = codes_at<decltype(step)::value>(at, v);
            store(hn::BitCast(kFloats, words), column + (2 + step) * kCompactWidth);
          });
        }
        next += (2 + kGroupSteps) * kCompactWidth;
      }
    }
  }

 private:
  static constexpr int64_t kGroupBytes = kCompactWidth * kInt8Group * Bits / 8;
  static constexpr int kWeightBias = Bits == 8 && Dot::kTakesSignedCodes ? 128 : 0;

  /// Gives four codes in each lane, less `kWeightBias`. A word of 4-bit codes is two steps: its
  /// even codes, and then its odd ones.
  template <int Step>
  static HWY_INLINE IntegerVector codes_at(const std::byte* group, int v) {
    if constexpr (Bits == 8) {
      const IntegerVector words = load_words(group + Step * kWordRowBytes, v);
      return kWeightBias == 0
                 ? words
                 : hn::Xor(words, hn::Set(kIntegers, static_cast<int32_t>(0x80808080)));
    } else {
      const IntegerVector words = load_words(group + Step / 2 * kWordRowBytes, v);
      return hn::And(Step % 2 == 0 ? words : shift_down<4>(words), hn::Set(kIntegers, 0x0F0F0F0F));
    }
  }

  template <class Header>
  static HWY_NOINLINE void gemv_with(const CompactArgs& args) {
    const std::byte* const end = args.a.data + args.layout.k;
    const int64_t block_size = args.layout.block;
    for_each_round(args, [&](const PanelStreams& panels, StreamSums& sums) HWY_ATTR {
      const auto* group = reinterpret_cast<const Int8Group*>(end);
      int64_t at = 0;
      for (const std::byte* x = args.a.data; x != end;) {
        const int64_t block = std::exchange(at, at + Header::kBytes);
        for (const std::byte* stop = x + block_size; x != stop; x += kInt8Group, ++group) {
          IntegerVector dots[kWeightStreams][kCompactVectors];
          for_each_index<kGroupSteps>([&](auto step) HWY_ATTR {
            const IntegerVector four = four_bytes(x, step);
            HEXRUN_KEEP_IN_REGISTER(at);  // Otherwise the words would be held, and the sums spilt.
            for_each_stream_vector([&](int i, int v) HWY_ATTR {
              const IntegerVector weights = codes_at<decltype(step)::value>(panels[i] + at, v);
              dots[i][v] =
                  step == 0 ? Dot::start(weights, four) : Dot::add(dots[i][v], weights, four);
            });
          });
          for_each_stream_vector([&](int i, int v) HWY_ATTR {
            const Vector zero = hn::Sub(Header::zeros(panels[i] + block, v), splat(kWeightBias));
            sums[i].sums[v] = hn::MulAdd(centred<Dot, Header::kHasZeros>(dots[i][v], *group, zero),
                                         Header::scales(panels[i] + block, v), sums[i].sums[v]);
          });
          at += kGroupBytes;
        }
      }
    });
  }

  /// A NaN or an infinity makes the group's scale NaN, and so reaches the whole row of results.
  static HWY_INLINE Int8Group round_group(const float* x, std::byte* to) {
    constexpr int kVectors = kInt8Group / kLanes;
    Vector largest = hn::Zero(kFloats);
    Vector poison = largest;
    HEXRUN_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      largest = max_or_second(hn::Abs(load(x + v * kLanes)), largest);
      poison = hn::MulAdd(load(x + v * kLanes), hn::Zero(kFloats), poison);
    }
    const float scale = HWY_MAX(hn::GetLane(max_of_lanes(largest)) / 127, 1e-37F);
    const Vector inverse = splat(1 / scale);
    alignas(8) int8_t bytes[kInt8Group];
    Vector total = poison;
    HEXRUN_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const IntegerVector whole = hn::NearestInt(hn::Mul(load(x + v * kLanes), inverse));
      total = hn::Add(total, hn::ConvertTo(kFloats, whole));
      const hn::Rebind<int8_t, Floats> narrow;
      hn::StoreU(hn::DemoteTo(narrow, whole), narrow, bytes + v * kLanes);
    }
    for (int i = 0; i < kInt8Group; i += 8) {
      uint64_t eight = 0;
      __builtin_memcpy(&eight, bytes + i, sizeof eight);
      eight = Bits == 4 ? evens_first(eight) : eight;
      __builtin_memcpy(to + i, &eight, sizeof eight);
    }
    const float sum = sum_of_lanes(total) * scale;
    return {scale, sum, (kWeightBias - (1 << (Bits - 1))) * sum};
  }

  /// Reorders eight bytes as 0 2 4 6 1 3 5 7, by two swaps of bit fields.
  static HWY_INLINE uint64_t evens_first(uint64_t bytes) {
    uint64_t swapped = (bytes ^ (bytes >> 8)) & 0x0000FF000000FF00;
    bytes ^= swapped ^ (swapped << 8);
    swapped = (bytes ^ (bytes >> 16)) & 0x00000000FFFF0000;
    return bytes ^ swapped ^ (swapped << 16);
  }
};

/// The GEMM on what `Int8ByCodes::unpack` makes, which has one form for every size of code.
template <class Dot>
class Int8ByUnpacked {
 public:
  static void gemm(const CompactArgs& args) {
    args.layout.has_zeros ? run_rows<Dot::kRows, true>(args, 0)
                          : run_rows<Dot::kRows, false>(args, 0);
  }

 private:
  template <int Rows, bool HasZeros>
  static HWY_NOINLINE void run_rows(const CompactArgs& args, int64_t row) {
    const int64_t panel_bytes = kCompactWidth * unpacked_column_bytes(args.layout);
    for (; row + Rows <= args.extent.rows; row += Rows) {
      const std::byte* panel = args.b[0];
      for (int64_t column = 0; column < args.extent.columns; column += kCompactWidth) {
        run_tile<Rows, HasZeros>(args, row, column, panel);
        panel += panel_bytes;
      }
    }
    if constexpr (Rows > 1) {
      run_rows<(Rows + 1) / 3, HasZeros>(args, row);
    }
  }

  template <int Rows, bool HasZeros>
  static HWY_INLINE void run_tile(const CompactArgs& args, int64_t first_row, int64_t column,
                                  const std::byte* at) {
    const int64_t stride = args.a.stride;
    const std::byte* x = args.a.data + first_row * stride;
    const std::byte* groups = x + args.layout.k;
    PanelSums panels[Rows];
    for_each_index<Rows>([&](auto row) HWY_ATTR { panels[row] = PanelSums(args.bias + column); });
    for (const std::byte* const end = groups; x != end; x += kInt8Group) {
      IntegerVector dots[Rows][kCompactVectors];
      for_each_index<kGroupSteps>([&](auto step) HWY_ATTR {
        IntegerVector weights[kCompactVectors];
        for_each_index<kCompactVectors>(
            [&](auto v) HWY_ATTR { weights[v] = load_words(at + (2 + step) * kWordRowBytes, v); });
        HEXRUN_UNROLL
        for (int row = 0; row < Rows; ++row) {
          const IntegerVector four = four_bytes(x + row * stride, step);
          HEXRUN_UNROLL
          for (int v = 0; v < kCompactVectors; ++v) {
            IntegerVector& dot = dots[row][v];
            dot = step == 0 ? Dot::start(weights[v], four) : Dot::add(dot, weights[v], four);
          }
        }
      });
      HEXRUN_UNROLL
      for (int row = 0; row < Rows; ++row) {
        const auto& group = *reinterpret_cast<const Int8Group*>(groups + row * stride);
        HEXRUN_UNROLL
        for (int v = 0; v < kCompactVectors; ++v) {
          const Vector zero = load_widened<float>(at + kWordRowBytes, v);
          Vector& sum = panels[row].sums[v];
          sum = hn::MulAdd(centred<Dot, HasZeros>(dots[row][v], group, zero),
                           load_widened<float>(at, v), sum);
        }
      }
      at += (2 + kGroupSteps) * kWordRowBytes;
      groups += sizeof(Int8Group);
    }
    HEXRUN_UNROLL
    for (int row = 0; row < Rows; ++row) {
      panels[row].store_to(args.c.data + (first_row + row) * args.c.stride + column,
                           args.extent.columns - column);
    }
  }
};

template <int Bits, class Dot>
constexpr CompactKernel codes_kernel() {
  using AsFloats = FloatsByCodes<Bits>;
  using AsInt8 = Int8ByCodes<Bits, Dot>;
  return {{AsFloats::prepare, AsFloats::gemv},
          AsFloats::expand,
          {AsInt8::prepare, AsInt8::gemv},
          AsInt8::unpack,
          Int8ByUnpacked<Dot>::gemm};
}

template <class Stored>
constexpr CompactKernel floats_kernel() {
  using Kernel = FloatsByFloats<Stored>;
  return {{Kernel::prepare, Kernel::gemv}, Kernel::expand};
}

template <class Dot4, class Dot8 = Dot4>
inline constexpr CompactTable kCompactTable{
    kCompactWidth,
    {codes_kernel<4, Dot4>(), codes_kernel<8, Dot8>(), floats_kernel<hwy::bfloat16_t>(),
     floats_kernel<hwy::float16_t>(), floats_kernel<float>()}};

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
