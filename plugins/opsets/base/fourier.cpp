// The discrete Fourier transform: the composite `dft`, and the primitive `fft`.
//
//   X[k] = Σ over n of x[n] × e^(∓2πi nk / N)
//
// The two compute the same. A short `dft` of a known length lowers to a matmul with the DFT matrix,
// which any backend can run, and any other lowers to `fft`.
#include <complex>
#include <numbers>

#include "checks.hpp"

namespace hexrun::base {
namespace {

using Complex = std::complex<double>;

/// Up to this length, a matmul with the DFT matrix is faster than the FFT below.
constexpr int64_t kLongestMatmulDft = 2048;

double turn_of(const Fourier& op) { return (op.inverse() ? 2 : -2) * std::numbers::pi; }

/// Mixed-radix FFT, by decimation in time (Cooley and Tukey, 1965). With N = p × m, where p is the
/// least prime factor of N, and Y_r the transform of x[r], x[r + p], x[r + 2p] and so on:
///
///   X[k] = Σ over r < p of w^(rk) × Y_r[k mod m],  where w = e^(∓2πi / N)
///
/// It takes O(N × the sum of N's prime factors) time. `roots` holds the twiddle factors of the
/// whole transform, of which this level reads every `stride`th.
void fft(const Complex* in, size_t stride, std::span<Complex> out, std::span<const Complex> roots,
         Complex* scratch, Pacer& pacer) {
  const size_t length = out.size();
  if (length == 1) {
    out[0] = in[0];
    return;
  }
  size_t radix = 2;
  while (length % radix != 0) {
    radix = radix * radix > length ? length : radix + 1;
  }
  const size_t each = length / radix;
  for (size_t part = 0; part < radix; ++part) {
    fft(in + part * stride, stride * radix, out.subspan(part * each, each), roots, scratch, pacer);
  }
  for (size_t k = 0; k < length; ++k) {
    pacer.stop_if_cancelled_before(static_cast<int64_t>(radix));
    scratch[k] = 0;
    for (size_t part = 0; part < radix; ++part) {
      scratch[k] += out[part * each + k % each] * roots[part * k % length * stride];
    }
  }
  std::copy_n(scratch, length, out.begin());
}

Types infer_fourier(Node node, Inputs inputs) {
  const Fourier op(node);
  const TensorView x = inputs[op.x()];
  const Shape bins = inputs.extents(op.bins());
  require_kind(x, Kind::kFloat);
  require(x.rank >= 2 && (may_equal(x.shape().back(), 1) || x.shape().back() == 2),
          "the input must be real or complex numbers, as [..., length, 1 or 2], but is ", x);
  Shape shape = x.copy_shape();
  int64_t& length = shape[x.rank - 2];
  require(bins.size() == 1 && (!all_known(Shape{bins[0], length}) || bins[0] <= length),
          "the number of bins must be at most the length of ", x, ", but is ", bins);
  length = bins[0];
  shape.back() = 2;
  return {{x.dtype, shape}};
}

/// The numbers that one thread works on, in doubles.
struct FourierLines {
  Table<Complex> input;
  Table<Complex> output;
  Table<Complex> scratch;
};

void run_fft(Node node, Call call) {
  const Fourier op(node);
  if (call.output().size() == 0) {
    return;
  }
  const TensorView x = call.input(op.x());
  const int64_t length = x.shape().last(2)[0];
  const int64_t parts = x.shape().back();
  const int64_t bins = call.output().shape().last(2)[0];
  const double step = turn_of(op) / static_cast<double>(length);
  const Table<Complex> roots =
      tabulate(length, [&](int64_t k) { return std::polar(1.0, step * static_cast<double>(k)); });
  std::vector<FourierLines> workers(sdk::host->num_workers());
  sdk::parallel_for(x.size() / length / parts, [&](int64_t line, size_t worker) {
    FourierLines& own = workers[worker];
    if (own.input.empty()) {
      own = {filled<Complex>(length), filled<Complex>(length), filled<Complex>(length)};
    }
    dispatch<Kind::kFloat>(x.dtype, [&]<class T>(T) {
      const T* from = &x.elements<const T>()[line * length * parts];
      T* to = &call.output().elements<T>()[line * bins * 2];
      Pacer pacer;
      pacer.for_each(length, [&](int64_t i) {
        own.input[i] = Complex(from[i * parts], parts == 2 ? from[2 * i + 1] : 0);
      });
      fft(own.input.data(), 1, own.output, roots, own.scratch.data(), pacer);
      pacer.for_each(bins, [&](int64_t i) {
        to[2 * i] = static_cast<T>(own.output[i].real());
        to[2 * i + 1] = static_cast<T>(own.output[i].imag());
      });
    });
  });
}

Values lower_dft(Node node, Builder builder) {
  const Fourier op(node);
  const Term x(builder, op.x());
  const Term bins(builder, op.bins());
  const int64_t last = x.rank() - 1;
  if (const int64_t length = x.shape()[last - 1]; !is_known(length) || length > kLongestMatmulDft) {
    return {x.with(op_name(OpKind::kFft), bins, {{"inverse", op.inverse()}})};
  }
  const Term extent = x.extent(last - 1);
  const Term angles = x.positions(last - 1).as(HXR_F64) * turn_of(op) / extent.as(HXR_F64);
  const Term cosines = angles.apply("cos").unsqueezed({1});
  const Term sines = angles.apply("sin").unsqueezed({1});
  const Term phases =
      (x.positions(last - 1).unsqueezed({1}) * bins.apply("iota")).with("mod", extent);
  // For each phase, the matrix that multiplies a real or a complex number by it.
  const Term turns = cosines.joined({sines, -sines, cosines}, 1)
                         .as(x.dtype())
                         .reshaped({extent, x.list({2, 2})})
                         .sliced(1, x.count(0), x.extent(last));
  const Term depth = extent * x.extent(last);
  const Term waves = turns.gathered(0, phases).transposed({0, 2, 1, 3}).reshaped({depth, bins * 2});
  return {x.reshaped({x.volume(0, last - 1), depth})
              .with("matmul", waves)
              .reshaped({x.extents(0, last - 1), bins, x.count(2)})};
}

}  // namespace

Ops fourier_ops() {
  return {
      {.name = op_name(OpKind::kDft),
       .inputs = 2,
       .attributes = "inverse",
       .shape_inputs = input_mask(1),
       .infer = infer_fourier,
       .lower = lower_dft},
      {.name = op_name(OpKind::kFft),
       .inputs = 2,
       .attributes = "inverse",
       .shape_inputs = input_mask(1),
       .infer = infer_fourier,
       .run = run_fft},
  };
}

}  // namespace hexrun::base
