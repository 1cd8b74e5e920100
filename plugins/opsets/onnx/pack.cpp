// Pack and Unpack, which store small codes (such as 4-bit weights) in words, as groups of digits.
#include <bit>

#include "common/onnx_dtype.hpp"
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

struct Packing {
  explicit Packing(Node node) {
    require(node.has("bits") != node.has("radix") && node.has("radix") == node.has("group_size"),
            "the node must have either the attribute 'bits', or both 'radix' and 'group_size'");
    radix = node.has("bits") ? 1 << std::clamp<int64_t>(node.integer("bits"), 0, 9)
                             : node.integer("radix");
    const int64_t size = node.integer("group_size", 1);
    require(radix >= 2 && radix <= 256 && size > 0,
            "the attributes are out of range: 'bits' must be from 1 to 8, or 'radix' from 2 to 256 "
            "with a positive 'group_size', but '",
            node.has("bits") ? "bits" : "radix", "' is ", node.integer("bits", radix),
            " and the group size is ", size);
    int64_t power = 1;
    while (std::ssize(digit_values) < size) {
      digit_values.push_back(power);
      require(!__builtin_mul_overflow(power, radix, &power), "a group must fit 63 bits, but ", size,
              " digits of radix ", radix, " do not");
    }
    width = std::bit_width(static_cast<uint64_t>(power - 1));
  }

  int64_t radix;
  Shape digit_values;
  int64_t width;  ///< Of a group, in bits.
};

Shape bit_values(int64_t count) {
  Shape values = range_of_axes(0, count);
  std::ranges::for_each(values, [](int64_t& value) { value = int64_t{1} << value; });
  return values;
}

/// Along the last axis, each number becomes its digits, the least first.
Term digits_of(const Term& x, const Shape& values, int64_t radix) {
  const int64_t last = x.rank() - 1;
  return (x.unsqueezed({x.rank()}) / x.list(values))
      .with("mod", x.count(radix))
      .reshaped({x.extents(0, last), x.extent(last) * x.count(std::ssize(values))});
}

/// Reverses `digits_of`. If the last number lacks some digits, they are zeros.
Term numbers_of(const Term& digits, const Shape& values) {
  const int64_t last = digits.rank() - 1;
  const Term size = digits.count(std::ssize(values));
  const Term count = (digits.extent(last) + size - 1) / size;
  const Term whole = digits.padded(last, digits.count(0), count * size - digits.extent(last));
  return (whole.reshaped({digits.extents(0, last), count, size}) * digits.list(values))
      .reduced("reduce_sum", Shape{last + 1}, false);
}

Term with_axis_last(Node node, const Term& x) {
  Shape order = range_of_axes(0, x.rank());
  const int64_t axis = axis_of(node, -1);
  std::swap(order[axis], order.back());
  return x.transposed(order);
}

Shape bits_of_word(hxr_dtype word) {
  require(word == HXR_U8 || word == HXR_U32, "the packed words must be u8 or u32, but are ",
          name_of(word));
  return bit_values(8 * size_of(word));
}

Values lower_pack(Node node, Builder builder) {
  const Packing packing(node);
  const hxr_dtype word = from_onnx_dtype(node.integer("output_type", 2));
  const Term groups =
      numbers_of(with_axis_last(node, {builder, node.input(0)}).as(HXR_I64), packing.digit_values);
  const Term words =
      numbers_of(digits_of(groups, bit_values(packing.width), 2), bits_of_word(word));
  return {with_axis_last(node, words.as(word))};
}

Values lower_unpack(Node node, Builder builder) {
  const Packing packing(node);
  const Term words = with_axis_last(node, {builder, node.input(0)});
  const Term bits = digits_of(words.as(HXR_I64), bits_of_word(words.dtype()), 2);
  const Term codes =
      digits_of(numbers_of(bits, bit_values(packing.width)), packing.digit_values, packing.radix);
  const Term count = Term(builder, node.input(1)).as_count();
  return {with_axis_last(node, codes.as(HXR_U8).gathered(codes.rank() - 1, count.apply("iota")))};
}

}  // namespace

Ops pack_ops() {
  return {
      {.name = "Pack",
       .since = 29,
       .attributes = "axis bits group_size output_type radix",
       .lower = lower_pack},
      {.name = "Unpack",
       .since = 29,
       .inputs = 2,
       .attributes = "axis bits group_size radix",
       .lower = lower_unpack},
  };
}

}  // namespace hexrun::onnx
