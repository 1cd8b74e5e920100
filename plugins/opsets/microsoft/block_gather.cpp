// GatherBlockQuantized: a gather from a table that is quantised in blocks.
//
// The table holds u8 with several codes in each byte, or int4 or uint4. The ONNX reader gives a
// table of those two types as its bytes, and adds the attributes `packed_shape` and
// `packed_signed`.
#include <utility>

#include "packed_codes.hpp"

namespace hexrun::microsoft {
namespace {

class BlockGather {
 public:
  BlockGather(Node node, Builder builder)
      : node_(node),
        builder_(builder),
        data_(builder, node.input(kData)),
        scales_(builder, node.input(kScales)),
        has_narrow_type_(node.has("packed_shape")),
        bits_(has_narrow_type_ ? 4 : checked_bits(node)),
        block_(node.has("block_size") ? positive_attribute(node, "block_size") : 128),
        shape_(shape_of_codes()),
        last_(std::ssize(shape_) - 1),
        gather_axis_(sdk::normalize_axis(node.integer("gather_axis", 0), last_ + 1)),
        block_axis_(sdk::normalize_axis(node.integer("quantize_axis", 1), last_ + 1)) {}

  /// An index that is out of range gives zeros.
  Values lower() const {
    require_shape(scales_, "scales", shape_of_blocks());
    const Term given(builder_, node_.input(kIndices));
    require(given.dtype() == HXR_I32 || given.dtype() == HXR_I64,
            "the indices must be i32 or i64, but are ", given.type());
    const auto extent = static_cast<double>(shape_[gather_axis_]);
    const Term is_valid = given.with("max", -extent).with("min", extent - 1).with("equal", given);
    // Since the indices follow from the test, a decoder's host does both with its length
    // arithmetic.
    const Term indices = is_valid.select(given, given.number(0));
    const Term is_inside =
        is_valid.as(scales_.dtype())
            .unsqueezed(range_of_axes(given.rank(), given.rank() + last_ - gather_axis_));
    const bool has_packed_rows = block_axis_ == last_ && gather_axis_ != last_ &&
                                 shape_.back() * bits_ % 8 == 0 && block_ * bits_ % 8 == 0;
    return {has_packed_rows ? from_packed_rows(indices, is_inside)
                            : whole_table().gathered(gather_axis_, indices) * is_inside};
  }

 private:
  enum Input : uint8_t { kData, kIndices, kScales, kZeros };

  bool is_signed() const { return node_.flag("packed_signed"); }

  Shape shape_of_codes() const {
    require(data_.dtype() == HXR_U8 && data_.rank() > 0,
            "input 'data' must be a tensor of u8, int4 or uint4, but is ", data_.type());
    supported_if(data_.type().has_shape(), "the shape of 'data' must be known, but is ",
                 data_.type());
    Shape shape = node_.ints("packed_shape", data_.type().copy_shape());
    require(!shape.empty() && count_elements(shape) > 0, "input 'data' must not be empty");
    shape.back() *= has_narrow_type_ ? 1 : 8 / bits_;
    return shape;
  }

  Shape shape_of_blocks() const {
    Shape shape = shape_;
    shape[block_axis_] = (shape[block_axis_] + block_ - 1) / block_;
    return shape;
  }

  /// Flipping the top bit of a signed code adds 8 to it.
  Term as_unsigned(const Term& bytes) const {
    return is_signed() ? bytes.with("bit_xor", 0x88) : bytes;
  }

  /// The zero points of the unsigned codes, or nothing if each is 2^(bits - 1).
  Value zeros() const {
    const Term given(builder_, node_.input(kZeros));
    Shape shape = shape_of_blocks();
    if (!given) {
      return has_narrow_type_ && !is_signed() ? scales_.number(0).with("expand", data_.list(shape))
                                              : Value();
    }
    if (has_narrow_type_) {
      require_shape(given, "zero_points", shape);
      return given.as(scales_.dtype()) + (is_signed() ? 8 : 0);
    }
    const int64_t count = std::exchange(shape.back(), (shape.back() * bits_ + 7) / 8);
    require_shape(given, "zero_points", shape);
    return unpacked_codes(builder_, given.with("reshape", data_.list(shape)), bits_, count)
        .as(scales_.dtype());
  }

  /// Only the rows that are gathered are dequantised, so the table stays packed.
  Term from_packed_rows(const Term& indices, const Term& is_inside) const {
    const int64_t k = shape_.back();
    const BlockFormat format{bits_, std::min(block_, k), k};
    Shape shape = shape_;
    shape.back() = k * bits_ / 8;
    const auto rows = [&](Value table) {
      return Term(builder_, table).gathered(gather_axis_, indices);
    };
    Term codes = as_unsigned(rows(data_.with("reshape", data_.list(shape))));
    if (const int64_t missing = format.row_bytes() - shape.back(); missing > 0) {
      codes = codes.padded(codes.rank() - 1, codes.count(0), codes.count(missing));
    }
    const Value offsets = zeros();
    return {builder_,
            builder_.op("block_dequantize",
                        {codes, rows(scales_) * is_inside, offsets ? rows(offsets) : Value()},
                        attributes_of(format))};
  }

  Term whole_table() const {
    const Term codes =
        unpacked_codes(builder_, as_unsigned(data_.flat()), bits_, count_elements(shape_))
            .with("reshape", data_.list(shape_))
            .as(scales_.dtype());
    const Term blocks = codes.positions(block_axis_) / codes.count(block_);
    const Value offsets = zeros();
    const Term centres = offsets ? Term(builder_, offsets).gathered(block_axis_, blocks)
                                 : codes.number(1 << (bits_ - 1));
    return (codes - centres) * scales_.gathered(block_axis_, blocks);
  }

  Node node_;
  Builder builder_;
  Term data_;
  Term scales_;
  bool has_narrow_type_;  ///< The table is of int4 or uint4.
  int64_t bits_;
  int64_t block_;
  Shape shape_;  ///< In codes.
  int64_t last_;
  int64_t gather_axis_;
  int64_t block_axis_;
};

}  // namespace

Ops block_gather_ops() {
  return {{.name = "GatherBlockQuantized",
           .inputs = {3, 4},
           .attributes = "bits block_size gather_axis quantize_axis packed_shape packed_signed",
           .lower = [](Node node, Builder builder) { return BlockGather(node, builder).lower(); }}};
}

}  // namespace hexrun::microsoft
