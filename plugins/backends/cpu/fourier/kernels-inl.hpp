// The butterflies of the FFT, for radices 4 and 2 and for any other.

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_FOURIER_KERNELS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_FOURIER_KERNELS_INL
#undef HEXRUN_CPU_FOURIER_KERNELS_INL
#else
#define HEXRUN_CPU_FOURIER_KERNELS_INL
#endif

#include "cpu/fourier/kernels.hpp"
#include "cpu/runtime/cancellation.hpp"
#include "cpu/simd/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

/// A complex number in each lane.
template <class D>
struct ComplexVector {
  static constexpr auto kWidth = static_cast<int64_t>(hn::MaxLanes(D()));

  static HWY_INLINE ComplexVector at(const float* elements, int64_t index) {
    return {hn::LoadU(D(), elements + 2 * index * kWidth),
            hn::LoadU(D(), elements + (2 * index + 1) * kWidth)};
  }

  HWY_INLINE void put(float* elements, int64_t index) const {
    hn::StoreU(real, D(), elements + 2 * index * kWidth);
    hn::StoreU(imaginary, D(), elements + (2 * index + 1) * kWidth);
  }

  HWY_INLINE ComplexVector operator+(const ComplexVector& other) const {
    return {hn::Add(real, other.real), hn::Add(imaginary, other.imaginary)};
  }

  HWY_INLINE ComplexVector operator-(const ComplexVector& other) const {
    return {hn::Sub(real, other.real), hn::Sub(imaginary, other.imaginary)};
  }

  HWY_INLINE ComplexVector operator*(std::complex<float> root) const {
    const auto cosine = hn::Set(D(), root.real());
    const auto sine = hn::Set(D(), root.imag());
    return {hn::NegMulAdd(imaginary, sine, hn::Mul(real, cosine)),
            hn::MulAdd(real, sine, hn::Mul(imaginary, cosine))};
  }

  HWY_INLINE ComplexVector times_i() const { return {hn::Neg(imaginary), real}; }

  hn::Vec<D> real;
  hn::Vec<D> imaginary;
};

/// Calls `butterfly(input, output)` for each j and k, where `input(r)` gives an element and
/// `output(q, sum)` turns and stores one.
template <class D, class Butterfly>
HWY_INLINE void for_each_butterfly(const FftPass pass, int64_t radix, const Butterfly& butterfly) {
  const int64_t part = std::ssize(pass.roots) / radix;
  for (int64_t first = 0; first < part; first += pass.done) {
    for (int64_t k = 0; k < pass.done; ++k) {
      const auto input = [&](int64_t r) HWY_ATTR HEXRUN_INLINE_LAMBDA {
        return ComplexVector<D>::at(pass.input, first + k + r * part);
      };
      const auto output = [&](int64_t q, const ComplexVector<D>& sum)
                              HWY_ATTR HEXRUN_INLINE_LAMBDA {
                                (q == 0 ? sum : sum * pass.roots[first * q])
                                    .put(pass.output, radix * first + k + q * pass.done);
                              };
      butterfly(input, output);
    }
  }
}

/// A long sum is added up in parts, which bounds its rounding error.
template <class D, class Input>
HWY_INLINE ComplexVector<D> sum_of_turns(const FftPass& pass, int64_t q, const Input& input) {
  constexpr int64_t kPartTerms = 256;
  const int64_t length = std::ssize(pass.roots);
  const int64_t step = length / pass.radix * q;
  ComplexVector<D> total = input(0);
  for (int64_t r = 1, root = step; r < pass.radix;) {
    ComplexVector<D> sum{hn::Zero(D()), hn::Zero(D())};
    for (const int64_t end = std::min(r + kPartTerms, pass.radix); r < end; ++r) {
      sum = sum + input(r) * pass.roots[root];
      root += root + step < length ? step : step - length;
    }
    total = total + sum;
  }
  if (HWY_UNLIKELY(pass.radix > kPartTerms)) {
    poll_cancellation(4 * pass.radix);
  }
  return total;
}

template <class D>
void fft_pass(const FftPass& pass) {
  if (pass.radix == 4) {
    // w^(N / 4) is i for the inverse transform, and -i for the forward one.
    const bool is_inverse = pass.roots[pass.roots.size() / 4].imag() > 0;
    const int64_t ahead = is_inverse ? 1 : 3;
    for_each_butterfly<D>(pass, 4, [=](const auto& input, const auto& output) HWY_ATTR {
      const auto even_sum = input(0) + input(2);
      const auto even_difference = input(0) - input(2);
      const auto odd_sum = input(1) + input(3);
      const auto odd_difference = (input(ahead) - input(4 - ahead)).times_i();
      output(0, even_sum + odd_sum);
      output(1, even_difference + odd_difference);
      output(2, even_sum - odd_sum);
      output(3, even_difference - odd_difference);
    });
  } else if (pass.radix == 2) {
    for_each_butterfly<D>(pass, 2, [](const auto& input, const auto& output) HWY_ATTR {
      output(0, input(0) + input(1));
      output(1, input(0) - input(1));
    });
  } else {
    for_each_butterfly<D>(pass, pass.radix, [&](const auto& input, const auto& output) HWY_ATTR {
      for (int64_t q = 0; q < pass.radix; ++q) {
        output(q, sum_of_turns<D>(pass, q, input));
      }
    });
  }
  poll_cancellation(4 * std::ssize(pass.roots));
}

extern constexpr FourierKernels kFourierKernels{fft_pass<Floats>,
                                                fft_pass<hn::CappedTag<float, 1>>};

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
