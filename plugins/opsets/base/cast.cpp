// Conversion between element types.
#include "checks.hpp"
#include "convert.hpp"
#include "hexrun/base/halves.hpp"

namespace hexrun::base {
namespace {

Types infer_cast(Node node, Inputs inputs) {
  const int64_t to = node.integer("to");
  require(to >= HXR_BOOL && to <= HXR_F64, "there is no element type ", to);
  return {{static_cast<hxr_dtype>(to), inputs[0].copy_shape()}};
}

bool is_half(hxr_dtype dtype) { return dtype == HXR_F16 || dtype == HXR_BF16; }

std::span<uint16_t> bits_of(const TensorView& halves) {
  return {static_cast<uint16_t*>(halves.data), static_cast<size_t>(halves.size())};
}

void convert_all(const TensorView& from, const TensorView& to) {
  if (is_half(to.dtype)) {
    const HalfFormat format(to.dtype);
    std::ranges::transform(from.to_vector<double>(), bits_of(to).begin(),
                           [&](double value) { return format.encode(value); });
    return;
  }
  dispatch<Kind::kAny>(from.dtype, [&]<class From>(From) {
    const auto source = from.elements<const From>();
    dispatch<Kind::kAny>(to.dtype, [&]<class To>(To) {
      std::ranges::transform(source, static_cast<To*>(to.data), convert<To, From>);
    });
  });
}

void run_cast(Node /*node*/, Call call) {
  const TensorView x = call.input(0);
  if (!is_half(x.dtype)) {
    convert_all(x, call.output());
    return;
  }
  const HalfFormat format(x.dtype);
  std::vector<float> exact(x.size());
  std::ranges::transform(bits_of(x), exact.begin(),
                         [&](uint16_t bits) { return format.decode(bits); });
  convert_all({HXR_F32, x.shape(), exact.data()}, call.output());
}

}  // namespace

Ops cast_ops() {
  return {{.name = "cast", .attributes = "to", .infer = infer_cast, .run = run_cast}};
}

}  // namespace hexrun::base
