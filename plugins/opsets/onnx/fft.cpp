// DFT and STFT, their window functions, and MelWeightMatrix.
#include <numbers>

#include "common/onnx_dtype.hpp"
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

/// Transforms [..., length, 1 or 2] into its first `bins` bins, [..., bins, 2]. The inverse is not
/// divided by the length.
Term fourier(const Term& x, const Term& bins, bool is_inverse) {
  return x.with("dft", bins, {{"inverse", is_inverse}});
}

/// Gives an axis the length, by padding it with zeros or by truncating it.
Term with_length(const Term& x, int64_t axis, const Term& length) {
  return x.padded(axis, x.count(0), length - x.extent(axis));
}

/// The inverse of a one-sided spectrum. The missing half mirrors the given one, so every bin but
/// the first and the Nyquist bin counts twice.
Term inverse_of_half(const Term& half, const Term& length) {
  const int64_t axis = half.rank() - 2;
  const Term doubled = length.apply("iota") * 2;
  const Term counts = doubled.with("less_equal", length).as(half.dtype()) +
                      doubled.with("less", length).as(half.dtype()) -
                      doubled.with("equal", 0).as(half.dtype());
  const Term bins = with_length(half.sliced(axis, half.count(0), length / 2 + 1), axis, length);
  return fourier(bins * counts.unsqueezed({1}), length, true).sliced(axis + 1, 0, 1);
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
  const Term y = is_inverse && is_half ? inverse_of_half(x, length)
                                       : fourier(with_length(x, last - 1, length),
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
  return {fourier(node.input(2) ? frames * Term(builder, node.input(2)).unsqueezed({1}) : frames,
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
