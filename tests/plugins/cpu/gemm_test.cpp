// Each row of the GEMM table, on each instruction set, against sums in doubles.
#include <set>

#include "cpu/gemm/indirection.hpp"
#include "cpu/gemm/prefetch.hpp"
#include "cpu/gemm/run.hpp"
#include "plugins/cpu/fixtures.hpp"

namespace hexrun::cpu {
namespace {

struct GemmCase {
  int64_t m;
  int64_t n;
  int64_t k;
  int64_t taps = 1;  ///< More than one go through an indirection buffer.
  bool has_epilogue = false;
  bool stores_int32 = false;
};

/// Seeded operands, the call, and the comparison. Every matrix has gaps between its rows.
class GemmHarness {
 public:
  GemmHarness(const GemmKernel& kernel, const GemmCase& size)
      : kernel_(kernel),
        size_(size),
        total_k_(size.taps * size.k),
        a_stride_(total_k_ + kernel.kr),
        c_stride_(size.n + 3),
        a_(TypedArray::seeded(kernel.input_type, size.m * a_stride_ - kernel.kr, 1)),
        b_(TypedArray::seeded(kernel.weight_type, total_k_ * size.n, 2)),
        bias_(TypedArray::seeded(HXR_F32, packed_n(kernel, size.n), 3)),
        scales_(TypedArray::seeded(HXR_F32, bias_.size(), 4)),
        residual_(TypedArray::seeded(HXR_F32, size.m * c_stride_ - 3, 5)),
        a_values_(a_.values()),
        b_values_(b_.values()),
        zero_point_(size_of(kernel.input_type) == 1 ? 77 : 0) {}

  ::testing::AssertionResult agrees() {
    const std::vector<double> c = run();
    for (int64_t i = 0; i < std::ssize(c); ++i) {
      const int64_t row = i / c_stride_;
      const int64_t column = i % c_stride_;
      const auto [wanted, tolerance] =
          row < size_.m && column < size_.n ? expected(row, column) : Expected{kUntouched, 0};
      if (!(std::abs(c[i] - wanted) <= tolerance)) {
        return ::testing::AssertionFailure()
               << kernel_.name << " with M " << size_.m << ", N " << size_.n << ", K " << size_.taps
               << " x " << size_.k << ": C[" << row << "][" << column << "] is " << c[i] << ", not "
               << wanted << " within " << tolerance;
      }
    }
    return ::testing::AssertionSuccess();
  }

 private:
  struct Expected {
    double value;
    double tolerance;
  };

  static constexpr double kUntouched = 12345;
  static constexpr float kInputScale = 0x1p-13F;
  static constexpr Clamp kClamp{-1.5F, 2};

  /// Returns C, with a row to spare.
  std::vector<double> run() {
    MatrixLayout layout{
        .tap_offsets = {}, .k = size_.k, .k_stride = size_.n, .n = size_.n, .n_stride = 1};
    std::vector<const void*> indirection;
    for (int64_t tap = 0; tap < size_.taps; ++tap) {
      layout.tap_offsets.push_back(tap * size_.k * size_.n);
      for (int64_t row = 0; row < size_.m; ++row) {
        indirection.push_back(a_.address(row * a_stride_ + tap * size_.k));
      }
    }
    TypedArray packed(kernel_.weight_type, total_k_ * packed_n(kernel_, size_.n));
    pack_matrix(kernel_, layout, b_.pointer(), packed.pointer());
    std::vector<int32_t> sums(bias_.size());
    for (int64_t i = 0; i < std::ssize(b_values_); ++i) {
      sums[i % size_.n] += static_cast<int32_t>(b_values_[i]);
    }
    TypedArray c(size_.stores_int32 ? HXR_I32 : HXR_F32, (size_.m + 1) * c_stride_);
    for (int64_t i = 0; i < c.size(); ++i) {
      c.set(i, kUntouched);
    }
    const GemmArgs args{
        .m = size_.m,
        .n = size_.n,
        .k = size_.k,
        .a = {size_.taps == 1 ? a_.address() : nullptr, a_stride_},
        .indirection = size_.taps == 1 ? nullptr : indirection.data(),
        .taps = size_.taps,
        .b = packed.address(),
        .panel_stride = total_k_ * kernel_.nr,
        .c = {c.address(), c_stride_},
        .c_type = c.pointer().dtype(),
        .output_stage = {bias_.floats(), scales_.floats(), kInputScale, sums.data(), zero_point_},
        .residual = {size_.has_epilogue ? residual_.floats() : nullptr, c_stride_},
        .clamp = size_.has_epilogue ? kClamp : Clamp()};
    Prefetch prefetch = no_prefetch(args.b);
    run_gemm(kernel_, args, prefetch);
    return c.values();
  }

  /// A sum that rounds n times is within n roundoffs of the
  /// sum of its terms' magnitudes, to first order (Higham, "Accuracy and Stability of Numerical
  /// Algorithms", section 3.1). An integer sum is exact, and only its output stage rounds.
  Expected expected(int64_t row, int64_t column) {
    double sum = 0;
    double magnitude = 0;
    for (int64_t k = 0; k < total_k_; ++k) {
      const double term =
          (a_values_[row * a_stride_ + k] - zero_point_) * b_values_[k * size_.n + column];
      sum += term;
      magnitude += std::abs(term);
    }
    if (size_.stores_int32) {
      return {sum, 0};
    }
    double tolerance = 0;
    if (kernel_.is_integer()) {
      sum *= scales_.floats()[column] * kInputScale;
      magnitude = std::abs(sum);
    } else {
      // An fp16 kernel has KR sums, and moves them to fp32 within 256 terms each.
      const auto fp16_terms = static_cast<double>(std::min<int64_t>(total_k_ / kernel_.kr, 256));
      tolerance =
          static_cast<double>(total_k_) * kF32Roundoff * (magnitude + 1) +
          (kernel_.input_type == HXR_F16 ? fp16_terms * (0x1p-11 * magnitude + 0x1p-25) : 0);
    }
    // The bias and the residual are each at most 1, and the epilogue rounds at most four times.
    tolerance += 4 * kF32Roundoff * (magnitude + 2);
    sum += bias_.floats()[column];
    if (size_.has_epilogue) {
      sum = std::clamp<double>(sum + residual_.floats()[row * c_stride_ + column], kClamp.min,
                               kClamp.max);
    }
    return {sum, tolerance};
  }

  const GemmKernel& kernel_;
  GemmCase size_;
  int64_t total_k_;
  int64_t a_stride_;
  int64_t c_stride_;
  TypedArray a_;
  TypedArray b_;
  TypedArray bias_;
  TypedArray scales_;
  TypedArray residual_;
  std::vector<double> a_values_;
  std::vector<double> b_values_;
  int32_t zero_point_;
};

/// Below, at and above a vector and a panel, and past the four panels that a tile of one row spans.
std::set<int64_t> widths_for(const GemmKernel& kernel) {
  std::set<int64_t> widths{1, 5 * kernel.nr + 1};
  for (int64_t edge = kernel.n_multiple; edge <= kernel.nr; edge += kernel.n_multiple) {
    widths.insert({std::max<int64_t>(edge - 1, 1), edge, edge + 1});
  }
  return widths;
}

TEST_P(EachSet, GemmIsRightBelowAtAndAboveItsTile) {
  for (const GemmKernel& kernel : kernels().gemm->rows) {
    const int64_t loop = kernel.k_unroll;
    for (int64_t m = 1; m <= kernel.mr + 1; ++m) {
      for (const int64_t n : widths_for(kernel)) {
        for (const int64_t k : std::set{kernel.kr, loop - kernel.kr, loop, 2 * loop + kernel.kr}) {
          ASSERT_TRUE(GemmHarness(kernel, {m, n, k}).agrees());
        }
      }
    }
  }
}

TEST_P(EachSet, GemmReadsAnIndirectionBufferAndAppliesItsEpilogue) {
  for (const GemmKernel& kernel : kernels().gemm->rows) {
    for (const int64_t m : {int64_t{1}, kernel.mr, 2 * kernel.mr - 1, 3 * kernel.mr + 1}) {
      for (const int64_t n : widths_for(kernel)) {
        const GemmCase size{m, n, kernel.k_unroll + kernel.kr, /*taps=*/3, /*has_epilogue=*/true};
        ASSERT_TRUE(GemmHarness(kernel, size).agrees());
      }
    }
  }
}

TEST_P(EachSet, GemmOfNoTermsGivesTheBias) {
  for (const GemmKernel& kernel : kernels().gemm->rows) {
    EXPECT_TRUE(GemmHarness(kernel, {2, kernel.nr + 1, 0}).agrees());
  }
}

TEST_P(EachSet, IntegerGemmStoresExactSums) {
  for (const GemmKernel& kernel : kernels().gemm->rows) {
    if (kernel.is_integer()) {
      const GemmCase size{
          .m = kernel.mr + 1, .n = kernel.nr + 1, .k = 100 * kernel.kr, .stores_int32 = true};
      EXPECT_TRUE(GemmHarness(kernel, size).agrees());
    }
  }
}

TEST_P(EachSet, GemmIsRightOverALongK) {
  for (const GemmKernel& kernel : kernels().gemm->rows) {
    const int64_t n = kernel.nr + 1;
    EXPECT_TRUE(GemmHarness(kernel, {3, n, 301 * kernel.kr}).agrees());
    // Split-K cuts one tap, cuts each of several taps, and gathers short taps.
    for (const auto& [taps, steps] : {std::pair(1, 4700), {3, 1601}, {47, 100}}) {
      EXPECT_TRUE(GemmHarness(kernel, {2, n, steps * kernel.kr, taps, true}).agrees());
    }
  }
}

// One fp32 sum of 2^20 times 0.1 ends about 1% high. Parts of 1,024 terms leave 1,024 roundoffs.
TEST_P(EachSet, SplitKKeepsALongSumFromDrifting) {
  constexpr int64_t kK = 1 << 20;
  const GemmKernel& kernel = kernels().gemm->f32();
  const std::vector<float> a(kK, 0.1F);
  const std::vector<float> ones(kK * kernel.n_multiple, 1);
  float sum = 0;
  run_float_gemm(kernel, {1, 1}, {a.data()}, {ones.data(), kK}, {&sum});
  EXPECT_NEAR(sum, kK * 0.1, 1024 * kF32Roundoff * kK * 0.1);
}

TEST_P(EachSet, GemmPrefetchesEvenlyAndNoFurtherThanItIsAsked) {
  for (const GemmKernel& kernel : kernels().gemm->rows) {
    // Two tiles by three panels by ten iterations, at 32 bytes each.
    const Extent c{2 * kernel.mr, 3 * kernel.nr};
    const int64_t k = 10 * kernel.k_unroll;
    std::vector<float> later(60 * 8);
    TypedArray a(kernel.input_type, c.rows * k);
    TypedArray b(kernel.weight_type, k * c.columns);
    TypedArray sums(kernel.accumulator_type, c.rows * c.columns);
    const std::vector<int32_t> weight_sums(c.columns);
    Prefetch prefetch = spread_prefetch(kernel, c, k, later.data(), std::ssize(later));
    kernel.run({.m = c.rows,
                .n = c.columns,
                .k = k,
                .a = {a.address(), k},
                .b = b.address(),
                .panel_stride = k * kernel.nr,
                .c = {sums.address(), c.columns},
                .c_type = kernel.accumulator_type,
                .output_stage = {.weight_sums = weight_sums.data()}},
               prefetch);
    EXPECT_EQ(prefetch.step, 32) << kernel.name;
    EXPECT_EQ(static_cast<const void*>(prefetch.next), later.data() + later.size()) << kernel.name;
  }
}

/// Checks the panels against the layout that `kernels.hpp` states.
void expect_packed(const GemmKernel& kernel, const MatrixLayout& layout) {
  const int64_t span = layout.tap_offsets.back() + (layout.k - 1) * layout.k_stride +
                       (layout.n - 1) * layout.n_stride + 1;
  TypedArray b = TypedArray::seeded(kernel.weight_type, span, 6);
  const std::vector<double> values = b.values();
  std::vector<double> wanted;
  for (int64_t first = 0; first < layout.n; first += kernel.nr) {
    const int64_t width = std::min(kernel.nr, round_up(layout.n - first, kernel.n_multiple));
    for (const int64_t tap : layout.tap_offsets) {
      for (int64_t i = 0; i < round_up(layout.k, kernel.kr) * width; ++i) {
        const int64_t k = i / (width * kernel.kr) * kernel.kr + i % kernel.kr;
        const int64_t n = first + i / kernel.kr % width;
        const bool exists = k < layout.k && n < layout.n;
        wanted.push_back(exists ? values[tap + k * layout.k_stride + n * layout.n_stride] : 0);
      }
    }
  }
  ASSERT_EQ(packed_k(kernel, layout) * packed_n(kernel, layout.n), std::ssize(wanted));
  TypedArray packed = TypedArray::seeded(kernel.weight_type, std::ssize(wanted), 7);
  pack_matrix(kernel, layout, b.pointer(), packed.pointer());
  EXPECT_EQ(packed.values(), wanted) << kernel.name << " with K " << layout.k << " at stride "
                                     << layout.k_stride << ", and N " << layout.n;
}

TEST_P(EachSet, PackingTakesAnyStridesAndPadsWithZeros) {
  for (const GemmKernel& kernel : kernels().gemm->rows) {
    for (const int64_t n : {int64_t{3}, kernel.nr, 2 * kernel.nr + 3}) {
      for (const int64_t k : {kernel.kr, 5 * kernel.kr, 5 * kernel.kr + 1}) {
        expect_packed(kernel, {.k = k, .k_stride = n + 1, .n = n, .n_stride = 1});
        expect_packed(kernel, {.k = k, .k_stride = 1, .n = n, .n_stride = round_up(k, kernel.kr)});
        expect_packed(kernel, {.k = k, .k_stride = 1, .n = n, .n_stride = k + 1});
        expect_packed(kernel, filter_source(Shape{n, k, 1, 3}, 1).layout);
      }
    }
  }
}

/// Reads each pixel's row of A through the indirection buffer, and compares it with im2col's.
void expect_im2col(int64_t channels, const WindowAxis& axis) {
  constexpr int64_t kSide = 5;
  constexpr uint8_t kZeroPoint = 9;
  const View input = View::dense(0, Shape{2, channels, kSide, kSide}, channels_last(4));
  TypedArray image = TypedArray::seeded(HXR_U8, input.size(), 8);
  const uint8_t* pixels = image.pointer().as<uint8_t>();
  const int64_t side = axis.positions(kSide);
  const IndirectionBuilder builder(input, HXR_U8, Shape{2, 1, side, side}, {axis, axis});

  // The pixels start in the first row's middle, and run into the second image.
  GemmArgs args{.m = 2 * side * side - 1, .output_stage = {.input_zero_point = kZeroPoint}};
  std::vector<std::byte> scratch(builder.scratch_bytes(args.m));
  builder.build(image.pointer(), {0, 0, 1}, scratch.data(), args);
  for (int64_t row = 0; row < args.m; ++row) {
    const int64_t pixel = row + 1;
    std::vector<uint8_t> wanted;
    for (int64_t i = 0; i < axis.size * axis.size * channels; ++i) {
      const int64_t y = axis.index(pixel / side % side, i / channels / axis.size);
      const int64_t x = axis.index(pixel % side, i / channels % axis.size);
      const int64_t place =
          ((pixel / side / side * kSide + y) * kSide + x) * channels + i % channels;
      wanted.push_back(y >= 0 && y < kSide && x >= 0 && x < kSide ? pixels[place] : kZeroPoint);
    }
    std::vector<uint8_t> got;
    for (int64_t tap = 0; tap < args.taps; ++tap) {
      const auto* segment = static_cast<const uint8_t*>(args.indirection[tap * args.m + row]);
      got.insert(got.end(), segment, segment + args.k);
    }
    ASSERT_EQ(got, wanted) << "pixel " << pixel << " with " << channels << " channels";
  }
}

TEST(IndirectionBuffer, GivesTheRowsThatIm2colWould) {
  for (const int64_t channels : {4, 128}) {
    expect_im2col(channels, {3, 1, 1, 0, 0});
    expect_im2col(channels, {3, 1, 1, 1, 1});
    expect_im2col(channels, {3, 2, 1, 2, 1});
    expect_im2col(channels, {2, 1, 3, 4, 0});
  }
}

}  // namespace
}  // namespace hexrun::cpu
