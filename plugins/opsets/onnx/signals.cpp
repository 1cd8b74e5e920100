// Fourier transforms, their windows, and mel filters.
#include <complex>
#include <numbers>

#include "common/onnx_dtype.hpp"
#include "common/table.hpp"
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

using Complex = std::complex<double>;

constexpr double kTurn = 2 * std::numbers::pi;

/// Up to this length, a matrix product with every wave beats the plain kernel below.
constexpr int64_t kLongestProduct = 2048;

/// By the least prime factor of the length, recursively. `roots` holds a whole turn.
void transform(const Complex* in, size_t stride, std::span<Complex> out,
               std::span<const Complex> roots, Complex* scratch, base::Pacer& pacer) {
  const size_t length = out.size();
  if (length == 1) {
    out[0] = in[0];
    return;
  }
  size_t parts = 2;
  while (length % parts != 0) {
    parts = parts * parts > length ? length : parts + 1;
  }
  const size_t each = length / parts;
  for (size_t part = 0; part < parts; ++part) {
    transform(in + part * stride, stride * parts, out.subspan(part * each, each), roots, scratch,
              pacer);
  }
  for (size_t k = 0; k < length; ++k) {
    pacer.stop_if_cancelled_before(static_cast<int64_t>(parts));
    scratch[k] = 0;
    for (size_t part = 0; part < parts; ++part) {
      scratch[k] += out[part * each + k % each] * roots[part * k % length * stride];
    }
  }
  std::copy_n(scratch, length, out.begin());
}

sdk::Types infer_fourier(Node /*node*/, sdk::Inputs inputs) {
  require(inputs[0].dtype == HXR_F64 && inputs[0].rank >= 2 &&
              may_match(inputs[0].shape().last(1), Shape{2}),
          "it needs complex numbers, but gets ", inputs[0]);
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
    transform(in + line * length, 1, out.subspan(line * length, length), roots,
              scratch[worker].data(), pacer);
  });
}

/// Of [..., length, 1 or 2], the first `bins` bins, as [..., bins, 2]. It does not divide.
Term fourier(Builder builder, const Term& x, const Term& bins, bool is_inverse) {
  const int64_t last = x.rank() - 1;
  const double turn = is_inverse ? kTurn : -kTurn;
  const int64_t length = x.shape()[last - 1];
  if (!is_known(length) || length > kLongestProduct) {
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

/// Pads with zeros, or cuts.
Term with_length(const Term& x, int64_t axis, const Term& length) {
  return x.padded(axis, x.count(0), length - x.extent(axis));
}

/// The other half of a real signal's spectrum mirrors the first, so that counts twice.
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
  require(named.size() == 1, "it needs one axis");
  const int64_t axis = sdk::normalize_axis(named[0], given.rank());
  require(axis < last && given.shape()[last] <= 2, "its input ", given.shape(),
          " is not complex along axis ", axis);
  Shape order = range_of_axes(0, given.rank());
  std::swap(order[axis], order[last - 1]);
  const Term parts = given.extent(last).with("min", 2);  // So that more are an error at run time.
  const Term x = given.reshaped({given.extents(0, last), parts}).transposed(order);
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
  require(signal.rank() == 3 && (node.input(2) || node.input(3)),
          "it needs a batch of signals, and a window or a frame_length");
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

/// A sum of cosines, with the given weights from the constant one up.
Op window(const char* name, int32_t since, const char* attributes,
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

/// Triangles whose corners lie on whole bins, evenly apart in mels.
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

Ops signal_ops() {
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
      window("HannWindow", 17, usual,
             [](Node) {
               return std::vector{0.5, -0.5};
             }),
      window("BlackmanWindow", 17, usual,
             [](Node) {
               return std::vector{0.42, -0.5, 0.08};
             }),
      window("HammingWindow", 17, usual,
             [](Node) {
               return std::vector{25.0 / 46, -21.0 / 46};
             }),
      window("HammingWindow", 29, "output_datatype periodic alpha beta",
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
