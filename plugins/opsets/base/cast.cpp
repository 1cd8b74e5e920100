// `cast` and `bit_cast`: conversion between element types.
#include "checks.hpp"
#include "convert.hpp"
#include "fp16.hpp"
#include "internal/float16.hpp"

namespace hexrun::base {
namespace {

Types infer_cast(Node node, Inputs inputs) {
  const Cast op(node);
  const int64_t to = node.integer("to");
  require(to >= HXR_BOOL && to <= HXR_F64, "attribute 'to' must be an element type from ",
          +HXR_BOOL, " to ", +HXR_F64, ", but is ", to);
  return {{static_cast<hxr_dtype>(to), inputs[op.x()].copy_shape()}};
}

Types infer_bit_cast(Node node, Inputs inputs) {
  const Cast op(node);
  Types types = infer_cast(node, inputs);
  require(size_of(types[0].dtype) == size_of(inputs[op.x()].dtype) && types[0].dtype != HXR_BOOL,
          "cannot read the bits of ", inputs[op.x()], " as ", name_of(types[0].dtype),
          ": the new type must have the same size, and cannot be bool");
  return types;
}

void run_bit_cast(Node node, Call call) {
  const Cast op(node);
  Pacer().copy(call.input(op.x()).data, call.output().bytes(), call.output().data);
}

std::span<uint16_t> bits_of(const TensorView& tensor) {
  return {static_cast<uint16_t*>(tensor.data), static_cast<size_t>(tensor.size())};
}

void convert_all(const TensorView& from, const TensorView& to) {
  if (is_16_bit_float(to.dtype)) {
    std::ranges::transform(from.to_vector<double>(), bits_of(to).begin(),
                           [&](double value) { return encode_float16(to.dtype, value); });
    return;
  }
  dispatch<Kind::kAny>(from.dtype, [&]<class From>(From) {
    const auto source = from.elements<const From>();
    dispatch<Kind::kAny>(to.dtype, [&]<class To>(To) {
      std::ranges::transform(source, static_cast<To*>(to.data), convert<To, From>);
    });
  });
}

void convert_chunk(const TensorView& from, const TensorView& to) {
  if (!is_16_bit_float(from.dtype)) {
    convert_all(from, to);
    return;
  }
  std::vector<float> exact(from.size());
  std::ranges::transform(bits_of(from), exact.begin(),
                         [&](uint16_t bits) { return decode_float16(from.dtype, bits); });
  convert_all({HXR_F32, from.shape(), exact.data()}, to);
}

void run_cast(Node /*node*/, Call call) { convert_elements(call.input(0), call.output()); }

}  // namespace

void map_chunks(const TensorView& from, const TensorView& to,
                const std::function<void(const TensorView&, const TensorView&)>& kernel) {
  Pacer().for_each_stretch(from.size(), [&](int64_t begin, int64_t end) {
    const std::array shape{end - begin};
    const auto chunk = [&](const TensorView& whole) {
      return TensorView(whole.dtype, shape,
                        static_cast<std::byte*>(whole.data) + begin * size_of(whole.dtype));
    };
    kernel(chunk(from), chunk(to));
  });
}

void convert_elements(const TensorView& from, const TensorView& to) {
  map_chunks(from, to, convert_chunk);
}

Ops cast_ops() {
  return {
      {.name = op_name(OpKind::kCast),
       .attributes = "to",
       .flags = HXR_OP_CONVERTS,
       .infer = infer_cast,
       .run = run_cast},
      {.name = op_name(OpKind::kBitCast),
       .attributes = "to",
       .infer = infer_bit_cast,
       .run = run_bit_cast},
  };
}

}  // namespace hexrun::base
