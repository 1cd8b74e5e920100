// DFT and STFT, their window functions, and MelWeightMatrix.
//
//   X[k] = Σ over n of x[n] × e^(∓2πi nk / N)
//
// A short transform of a known length is a matmul with the DFT matrix, which any backend can run.
// Any other goes to the FFT kernel in this file.
#include <complex>
#include <numbers>

#include "common/onnx_dtype.hpp"
#include "common/table.hpp"
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

using Complex = std::complex<double>;

constexpr double kTurn = 2 * std::numbers::pi;

/// Up to this length, a matmul with the DFT matrix is faster than the FFT below.
constexpr int64_t kLongestMatmulDft = 2048;

/// Mixed-radix FFT, by decimation in time (Cooley and Tukey, 1965). With N = p × m, where p is the
/// least prime factor of N, and Y_r the transform of x[r], x[r + p], x[r + 2p] and so on:
///
///   X[k] = Σ over r < p of w^(rk) × Y_r[k mod m],  where w = e^(∓2πi / N)
///
/// It takes O(N × the sum of N's prime factors) time. `roots` holds the twiddle factors of the
/// whole transform, of which this level reads every `stride`th.
void fft(const Complex* in, size_t stride, std::span<Complex> out, std::span<const Complex> roots,
         Complex* scratch, base::Pacer& pacer) {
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

sdk::Types infer_fourier(Node /*node*/, sdk::Inputs inputs) {
  require(inputs[0].dtype == HXR_F64 && inputs[0].rank >= 2 &&
              may_match(inputs[0].shape().last(1), Shape{2}),
          "the input must be f64 complex numbers, as [..., length, 2], but is ", inputs[0]);
  return {inputs[0]};
}

void run_fourier(Node node, sdk::Call call) {
  if (call.output().size() == 0) {
    return;
  }
  const int64_t length = call.input(0).shape().last(2)[0];
  const double step = node.real("turn") / static_cast<double>(length);
  const base::Table<Complex> roots = base::tabulate(
      length, [&](int64_t k) { return std::polar(1.0, step * static_cast<double>(k)); });
  const auto* in = static_cast<const Complex*>(call.input(0).data);
  const std::span out(static_cast<Complex*>(call.output().data), call.output().size() / 2);
  std::vector<base::Table<Complex>> scratch(sdk::host->num_workers());
  sdk::parallel_for(std::ssize(out) / length, [&](int64_t line, size_t worker) {
    if (scratch[worker].empty()) {
      scratch[worker] = base::filled<Complex>(length);
    }
    base::Pacer pacer;
    fft(in + line * length, 1, out.subspan(line * length, length), roots, scratch[worker].data(),
        pacer);
  });
}

/// Transforms [..., length, 1 or 2] into its first `bins` bins, [..., bins, 2]. The inverse is not
/// divided by the length.
Term fourier(Builder builder, const Term& x, const Term& bins, bool is_inverse) {
  const int64_t last = x.rank() - 1;
  const double turn = is_inverse ? kTurn : -kTurn;
  const int64_t length = x.shape()[last - 1];
  if (!is_known(length) || length > kLongestMatmulDft) {
    const Term both = x.as(HXR_F64).padded(last, x.count(0), x.count(2) - x.extent(last));
    const Term all(builder, builder.node({"fourier", {both}, {{"turn", turn}}, 1, kDomain})[0]);
    return all.sliced(last - 1, x.count(0), bins).as(x.dtype());
  }
  const Term extent = x.extent(last - 1);
  const Term angles = x.positions(last - 1).as(HXR_F64) * turn / extent.as(HXR_F64);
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
  return x.reshaped({x.volume(0, last - 1), depth})
      .with("matmul", waves)
      .reshaped({x.extents(0, last - 1), bins, x.count(2)});
}

/// Gives an axis the length, by padding it with zeros or by truncating it.
Term with_length(const Term& x, int64_t axis, const Term& length) {
  return x.padded(axis, x.count(0), length - x.extent(axis));
}

/// The inverse of a one-sided spectrum. The missing half mirrors the given one, so every bin but
/// the first and the Nyquist bin counts twice.
Term inverse_of_half(Builder builder, const Term& half, const Term& length) {
  const int64_t axis = half.rank() - 2;
  const Term doubled = length.apply("iota") * 2;
  const Term counts = doubled.with("less_equal", length).as(half.dtype()) +
                      doubled.with("less", length).as(half.dtype()) -
                      doubled.with("equal", 0).as(half.dtype());
  const Term bins = with_length(half.sliced(axis, half.count(0), length / 2 + 1), axis, length);
  return fourier(builder, bins * counts.unsqueezed({1}), length, true).sliced(axis + 1, 0, 1);
}

Values lower_dft(Node node, Builder builder) {
  const Term given(builder, node.input(0));
  const int64_t last = given.rank() - 1;
  const Shape named =
      given_axes(node, 2).value_or(Shape{node.integer("axis", node.version() < 20 ? 1 : -2)});
  require(named.size() == 1, "input 'axis' must be one number, but is ", named);
  const int64_t axis = sdk::normalize_axis(named[0], given.rank());
  require(axis < last && given.shape()[last] <= 2,
          "the input must end in an axis of 1 (real) or 2 (complex) that comes after axis ", axis,
          ", but is ", given.shape());
  Shape order = range_of_axes(0, given.rank());
  std::swap(order[axis], order[last - 1]);
  const Term components =
      given.extent(last).with("min", 2);  // So that more are an error at run time.
  const Term x = given.reshaped({given.extents(0, last), components}).transposed(order);
  const bool is_inverse = node.flag("inverse");
  const bool is_half = node.flag("onesided");
  const Term own = is_inverse && is_half ? (x.extent(last - 1) - 1) * 2 : x.extent(last - 1);
  const Term length = node.input(1) ? Term(builder, node.input(1)).as_count() : own;
  const Term y = is_inverse && is_half ? inverse_of_half(builder, x, length)
                                       : fourier(builder, with_length(x, last - 1, length),
                                                 is_half ? length / 2 + 1 : length, is_inverse);
  return {(is_inverse ? y / length.as(y.dtype()) : y).transposed(order)};
}

Values lower_stft(Node node, Builder builder) {
  const Term given(builder, node.input(0));
  const Term signal = given.rank() == 2 ? given.unsqueezed({2}) : given;
  require(signal.rank() == 3, "the signal must be [batch, length, 1 or 2], but is ", given.type());
  require(node.input(2) || node.input(3),
          "one of the inputs 'window' and 'frame_length' must be given, but neither is");
  const Term step = Term(builder, node.input(1)).as_count();
  const Term length = node.input(3) ? Term(builder, node.input(3)).as_count()
                                    : Term(builder, node.input(2)).extent(0);
  const Term starts = ((signal.extent(1) - length + step) / step).apply("iota") * step;
  const Term frames = signal.gathered(1, starts.unsqueezed({1}) + length.apply("iota"));
  return {fourier(builder,
                  node.input(2) ? frames * Term(builder, node.input(2)).unsqueezed({1}) : frames,
                  node.flag("onesided", true) ? length / 2 + 1 : length, false)};
}

hxr_dtype output_type(Node node) { return from_onnx_dtype(node.integer("output_datatype", 1)); }

/// Defines a generalised cosine window, w[n] = Σ weights[k] × cos(2π kn / period).
Op cosine_window(const char* name, int32_t since, const char* attributes,
                 std::vector<double> (*weights)(Node)) {
  const auto lower = [=](Node node, Builder builder) {
    const Term size = Term(builder, node.input(0)).as_count();
    const Term period = (size - (node.flag("periodic", true) ? 0 : 1)).as(HXR_F64);
    const Term angles = size.apply("iota").as(HXR_F64) * kTurn / period;
    Term sum = angles.number(0);
    double multiple = 0;
    for (const double weight : weights(node)) {
      sum = sum + (angles * multiple++).apply("cos") * weight;
    }
    return Values{sum.as(output_type(node))};
  };
  return {.name = name, .since = since, .attributes = attributes, .lower = lower};
}

/// Builds a mel filter bank: triangles whose corners are evenly spaced in mels, and rounded down to
/// whole bins.
Values lower_mel_weights(Node node, Builder builder) {
  const auto real = [&](size_t index) {
    return Term(builder, node.input(index)).as_scalar().as(HXR_F64);
  };
  const auto mels = [&](size_t index) { return (real(index) / 700).apply("log1p"); };
  const Term points = Term(builder, node.input(0)).as_count() + 2;
  const Term hertz =
      (points.apply("iota").as(HXR_F64) * ((mels(4) - mels(3)) / points.as(HXR_F64)) + mels(3))
          .apply("expm1") *
      700;
  const Term corners = ((real(1) + 1) * hertz / real(2)).apply("floor");
  const Term peaks = corners.sliced(0, 1, -1);
  const Term bins =
      (Term(builder, node.input(1)).as_count() / 2 + 1).apply("iota").as(HXR_F64).unsqueezed({1});
  const Term reach =
      bins.with("less", peaks)
          .select(peaks - corners.sliced(0, 0, -2), corners.sliced(0, 2, INT64_MAX) - peaks);
  return {(-((bins - peaks).apply("abs") / reach.with("max", 1)) + 1)
              .apply("relu")
              .as(output_type(node))};
}

}  // namespace

Ops fft_ops() {
  const char* usual = "output_datatype periodic";
  return {
      {.name = "DFT",
       .since = 17,
       .inputs = {1, 2},
       .attributes = "axis inverse onesided",
       .lower = lower_dft},
      {.name = "DFT",
       .since = 20,
       .inputs = {1, 3},
       .attributes = "inverse onesided",
       .constant_inputs = input_mask(2),
       .lower = lower_dft},
      {.name = "STFT",
       .since = 17,
       .inputs = {2, 4},
       .attributes = "onesided",
       .lower = lower_stft},
      {.name = "fourier", .attributes = "turn", .infer = infer_fourier, .run = run_fourier},
      cosine_window("HannWindow", 17, usual,
                    [](Node) {
                      return std::vector{0.5, -0.5};
                    }),
      cosine_window("BlackmanWindow", 17, usual,
                    [](Node) {
                      return std::vector{0.42, -0.5, 0.08};
                    }),
      cosine_window("HammingWindow", 17, usual,
                    [](Node) {
                      return std::vector{25.0 / 46, -21.0 / 46};
                    }),
      cosine_window("HammingWindow", 29, "output_datatype periodic alpha beta",
                    [](Node node) {
                      return std::vector{node.real("alpha", 0.54), -node.real("beta", 0.46)};
                    }),
      {.name = "MelWeightMatrix",
       .since = 17,
       .inputs = 5,
       .attributes = "output_datatype",
       .lower = lower_mel_weights},
  };
}

}  // namespace hexrun::onnx
