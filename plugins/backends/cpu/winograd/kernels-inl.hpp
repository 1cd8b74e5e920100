// The micro-kernels of Winograd's convolution, and the table of them. Each applies a transform of
// one axis, `X`, to a tile's rows and then another, `Y`, to its columns. The channels lie across a
// vector's lanes.

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_WINOGRAD_KERNELS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_WINOGRAD_KERNELS_INL
#undef HEXRUN_CPU_WINOGRAD_KERNELS_INL
#else
#define HEXRUN_CPU_WINOGRAD_KERNELS_INL
#endif

#include "common/outlier_rule.hpp"
#include "cpu/runtime/typed_pointer.hpp"
#include "cpu/winograd/transforms-inl.hpp"
#include "cpu/winograd/transforms_int16-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

/// Loads a vector of a pixel's channels from `channel`. Padding, and channels past the last, are 0.
/// `IsInterior` says that the tile has neither.
template <bool IsInterior, class T>
HWY_INLINE auto load_pixel(const WinogradTile& tile, int64_t y, int64_t x, const T* source,
                           int64_t channel) {
  const hn::ScalableTag<T> d;
  if (!IsInterior && !(y >= tile.begin.rows && y < tile.end.rows && x >= tile.begin.columns &&
                       x < tile.end.columns)) {
    return hn::Zero(d);
  }
  if constexpr (IsInterior || hn::MaxLanes(d) == 1) {
    return hn::LoadU(d, source);
  } else {
    // The channels fill whole 32-bit lanes, since they are a multiple of the GEMM's KR.
    const auto lanes = static_cast<uint64_t>(tile.channels - channel) / (4 / sizeof(T));
    return hn::BitCast(d, load(reinterpret_cast<const float*>(source), lanes));
  }
}

/// The outlier guard's quick test, which runs inside the input transform. It compares the tile's
/// energy with that of a few sample pixels, one of which lies in each output's window. An outlier
/// could be all of those, so one more pixel, the *witness*, must be within the range of energies.
template <class Y, class X, bool IsInterior>
class UniformityTest {
 public:
  HWY_INLINE UniformityTest() {
    HEXRUN_UNROLL
    for (Vector& sample : samples_) {
      sample = splat(kEnergyFloor);
    }
  }

  /// `squares` is the sum over the tile's pixels, for a vector of channels. A sample beyond the
  /// image moves back to its edge.
  HWY_INLINE void add(const WinogradTile& tile, int64_t channel, Vector squares, Vector shares) {
    const auto add_energy = [&](int64_t y, int64_t x, Vector& sum) HWY_ATTR HEXRUN_INLINE_LAMBDA {
      const float* source = static_cast<const float*>(tile.image) + y * tile.strides.rows +
                            x * tile.strides.columns + channel;
      const Vector value = load_pixel<IsInterior>(tile, y, x, source, channel);
      sum = hn::MulAdd(hn::Mul(value, shares), value, sum);
    };
    whole_ = hn::MulAdd(squares, shares, whole_);
    HEXRUN_UNROLL
    for (int i = 0; i < kSamples<Y> * kSamples<X>; ++i) {
      add_energy(place<Y>(i / kSamples<X>, tile.end.rows),
                 place<X>(i % kSamples<X>, tile.end.columns), samples_[i]);
    }
    add_energy(witness_place<Y>(tile.begin.rows, tile.end.rows),
               witness_place<X>(tile.begin.columns, tile.end.columns), witness_);
  }

  HWY_INLINE bool is_uniform() const {
    constexpr float kMaxRatio = Y::kTileSize > 8 ? 512 : Y::kTileSize > 1 ? 256 : 64;
    const float whole = sum_of_lanes(whole_);
    float least = kInfinity;
    HEXRUN_UNROLL
    for (const Vector& sample : samples_) {
      least = std::min(least, sum_of_lanes(sample));
    }
    return whole < kInfinity && least >= std::max(whole / kMaxRatio, kMinReliableEnergy) &&
           sum_of_lanes(witness_) >= whole / kMaxEnergyRange;
  }

 private:
  /// The number of windows that hold a sample.
  template <class Axis>
  static constexpr int kWindows = (Axis::kFilterSize + Axis::kStride - 1) / Axis::kStride;

  template <class Axis>
  static constexpr int kSamples = (Axis::kOutputSize + kWindows<Axis> - 1) / kWindows<Axis>;

  template <class Axis>
  static HWY_INLINE int64_t place(int index, int64_t end) {
    const int64_t last =
        std::min(index * kWindows<Axis> * Axis::kStride + Axis::kFilterSize, Axis::kTileSize) - 1;
    return IsInterior ? last : std::min(last, end - 1);
  }

  /// The first pixel inside the image or, if that is a sample, the last.
  template <class Axis>
  static HWY_INLINE int64_t witness_place(int64_t begin, int64_t end) {
    if (IsInterior || begin < Axis::kFilterSize - 1) {
      return IsInterior ? 0 : std::max<int64_t>(begin, 0);
    }
    return std::min<int64_t>(Axis::kTileSize, end) - 1;
  }

  Vector whole_ = splat(kEnergyFloor);
  Vector witness_ = splat(kEnergyFloor);
  Vector samples_[kSamples<Y> * kSamples<X>];
};

/// The tile is copied, so that the compiler knows that no store changes it.
template <class Y, class X, bool IsInterior>
HWY_NOINLINE bool transform_input_tile(const WinogradTile& given, const float* channel_shares) {
  using Input = typename X::Input;
  using InputVector = hn::Vec<hn::ScalableTag<Input>>;
  constexpr bool kIsFloat = std::is_same_v<Input, float>;
  const hn::ScalableTag<Input> d;
  const WinogradTile tile = given;
  UniformityTest<Y, X, IsInterior> test;
  for (int64_t channel = 0; channel < tile.channels; channel += hn::MaxLanes(d)) {
    InputVector columns[X::kTileSize][Y::kTileSize];
    Vector squares[2] = {splat(kEnergyFloor), splat(kEnergyFloor)};
    for (int y = 0; y < Y::kTileSize; ++y) {
      const Input* source = static_cast<const Input*>(tile.image) + y * tile.strides.rows + channel;
      InputVector row[X::kTileSize];
      HEXRUN_UNROLL
      for (int x = 0; x < X::kTileSize; ++x, source += tile.strides.columns) {
        row[x] = load_pixel<IsInterior>(tile, y, x, source, channel);
        if constexpr (kIsFloat) {
          squares[x % 2] = hn::MulAdd(row[x], row[x], squares[x % 2]);
        }
      }
      X::input(row, [&](int x, InputVector value) HWY_ATTR { columns[x][y] = value; });
    }
    if constexpr (kIsFloat) {
      test.add(tile, channel, hn::Add(squares[0], squares[1]), load(channel_shares + channel));
    }
    Input* to = static_cast<Input*>(tile.transformed.data) + channel;
    for (int x = 0; x < X::kTileSize; ++x) {
      Y::input(columns[x], [&](int, InputVector value) HWY_ATTR {
        hn::StoreU(value, d, to);
        to += tile.transformed.stride;
      });
    }
  }
  return !kIsFloat || test.is_uniform();
}

template <class Y, class X>
bool transform_input(const WinogradTile& tile, const float* channel_shares) {
  constexpr int64_t kStep = hn::MaxLanes(hn::ScalableTag<typename X::Input>());
  const bool is_interior = tile.begin.rows <= 0 && tile.begin.columns <= 0 &&
                           tile.end.rows >= Y::kTileSize && tile.end.columns >= X::kTileSize &&
                           tile.channels % kStep == 0;
  return is_interior ? transform_input_tile<Y, X, kHasInteriorForms>(tile, channel_shares)
                     : transform_input_tile<Y, X, false>(tile, channel_shares);
}

template <class Y, class X>
void transform_weights(int64_t x, int64_t count, RowsOf<const void> taps, RowsOf<void> column) {
  using Input = typename X::Input;
  using InputVector = hn::Vec<hn::ScalableTag<Input>>;
  const hn::ScalableTag<Input> d;
  for (int64_t i = 0; i < count; i += hn::MaxLanes(d)) {
    const Input* source = static_cast<const Input*>(taps.data) + i;
    InputVector transformed_rows[Y::kFilterSize];
    HEXRUN_UNROLL
    for (InputVector& transformed : transformed_rows) {
      InputVector row[X::kFilterSize];
      HEXRUN_UNROLL
      for (int tap = 0; tap < X::kFilterSize; ++tap, source += taps.stride) {
        row[tap] = hn::LoadU(d, source);
      }
      transformed = X::weight(x, row);
    }
    HEXRUN_UNROLL
    for (int y = 0; y < Y::kWeights; ++y) {
      hn::StoreU(Y::weight(y, transformed_rows), d,
                 static_cast<Input*>(column.data) + y * column.stride + i);
    }
  }
}

template <class Y, class X, bool IsInterior>
HWY_NOINLINE void transform_output_tile(const WinogradTile& given, const OutputStage& stage,
                                        Clamp limits) {
  using Sum = typename X::Sum;
  using SumVector = hn::Vec<hn::ScalableTag<Sum>>;
  constexpr bool kIsInteger = std::is_integral_v<Sum>;
  const WinogradTile tile = given;
  for (int64_t channel = 0; channel < tile.channels; channel += kLanes) {
    SumVector rows[Y::kOutputSize][X::kTileSize];
    const Sum* source = static_cast<const Sum*>(tile.transformed.data) + channel;
    for (int x = 0; x < X::kTileSize; ++x) {
      SumVector column[Y::kTileSize];
      HEXRUN_UNROLL
      for (int y = 0; y < Y::kTileSize; ++y, source += tile.transformed.stride) {
        column[y] = hn::LoadU(hn::ScalableTag<Sum>(), source);
      }
      Y::output(column, [&](int y, SumVector value) HWY_ATTR { rows[y][x] = value; });
    }
    const Vector bias = load(stage.bias + channel);
    const Vector scale =
        kIsInteger ? hn::Mul(load(stage.weight_scales + channel), splat(stage.input_scale))
                   : splat(1);
    for (int y = 0; y < Y::kOutputSize; ++y) {
      float* to = static_cast<float*>(tile.image) + y * tile.strides.rows + channel;
      X::output(rows[y], [&](int x, SumVector sum) HWY_ATTR {
        Vector value;
        if constexpr (kIsInteger) {
          value = hn::MulAdd(X::to_float(sum), scale, bias);
        } else {
          value = hn::Add(sum, bias);
        }
        if (IsInterior || (y < tile.end.rows && x < tile.end.columns)) {
          store(clamp(value, splat(limits.min), splat(limits.max)), to,
                IsInterior ? kLanes : tile.channels - channel);
        }
        to += tile.strides.columns;
      });
    }
  }
}

template <class Y, class X>
void transform_output(const WinogradTile& tile, const OutputStage& stage, Clamp limits) {
  const bool is_interior = tile.end.rows >= Y::kOutputSize && tile.end.columns >= X::kOutputSize &&
                           tile.channels % kLanes == 0;
  return is_interior ? transform_output_tile<Y, X, kHasInteriorForms>(tile, stage, limits)
                     : transform_output_tile<Y, X, false>(tile, stage, limits);
}

/// The square is taken first, so that a value which could overflow a transform shows at any share.
inline void pixel_energies(std::span<const float* const> pixels, int64_t channels,
                           const float* channel_shares, float* output) {
  for (const float* pixel : pixels) {
    Vector energy = splat(kEnergyFloor);
    for (int64_t channel = 0; channel < channels; channel += kLanes) {
      const Vector x = load(pixel + channel, channels - channel);
      const Vector square = hn::MulAdd(x, x, splat(kEnergyFloor));
      energy = hn::MulAdd(square, load(channel_shares + channel), energy);
    }
    *output++ = sum_of_lanes(energy);
  }
}

template <class Y, class X = Y>
constexpr WinogradKernel winograd_row(std::string_view name) {
  return {.name = name,
          .y = {Y::kTileSize, Y::kFilterSize, Y::kStride, Y::kWeights, Y::error_gains()},
          .x = {X::kTileSize, X::kFilterSize, X::kStride, X::kWeights, X::error_gains()},
          .dtype = element_dtype<typename X::Input>(),
          .transform_input = transform_input<Y, X>,
          .transform_weights = transform_weights<Y, X>,
          .transform_output = transform_output<Y, X>};
}

inline constexpr std::array kWinogradRows{
    winograd_row<FloatTransforms<4, 3>>("F(2x2, 3x3)"),
    winograd_row<FloatTransforms<6, 3>>("F(4x4, 3x3)"),
    winograd_row<FloatTransforms<8, 3>>("F(6x6, 3x3)"),
    winograd_row<FloatTransforms<6, 2>>("F(5x5, 2x2)"),
    winograd_row<FloatTransforms<8, 2>>("F(7x7, 2x2)"),
    winograd_row<FloatTransforms<8, 5>>("F(4x4, 5x5)"),
    winograd_row<FloatTransforms<8, 7>>("F(2x2, 7x7)"),
    winograd_row<PolyphaseTransforms<5>>("F(5x5, 3x3) at stride 2"),
    winograd_row<NoTransform, FloatTransforms<6, 3>>("F(4, 3)"),
    winograd_row<NoTransform, FloatTransforms<8, 2>>("F(7, 2)"),
    winograd_row<NoTransform, FloatTransforms<8, 3>>("F(6, 3)"),
    winograd_row<NoTransform, FloatTransforms<8, 4>>("F(5, 4)"),
    winograd_row<NoTransform, FloatTransforms<8, 5>>("F(4, 5)"),
    winograd_row<NoTransform, FloatTransforms<12, 5>>("F(8, 5)"),
    winograd_row<NoTransform, FloatTransforms<12, 7>>("F(6, 7)"),
    winograd_row<NoTransform, FloatTransforms<12, 9>>("F(4, 9)"),
    winograd_row<NoTransform, FloatTransforms<12, 11>>("F(2, 11)"),
    winograd_row<Int16Transforms>("int16 F(4x4, 3x3)"),
};
extern constexpr WinogradTable kWinogradTable{kWinogradRows, pixel_energies};

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
