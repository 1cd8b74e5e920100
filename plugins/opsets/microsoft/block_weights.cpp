// MatMulNBits, whose weights are quantised in blocks and stay packed.
#include "common/block_codes.hpp"
#include "operands.hpp"

namespace hexrun::microsoft {
namespace {

using base::BlockFormat;

Attributes attributes_of(const BlockFormat& format) {
  return {{"bits", format.bits}, {"block", format.block}, {"k", format.k}};
}

int64_t checked_bits(Node node) {
  const int64_t bits = node.integer("bits", 4);
  supported_if(bits == 2 || bits == 4 || bits == 8, "attribute 'bits' must be 2, 4 or 8, but is ",
               bits);
  return bits;
}

/// Returns input `index` as a matrix. Exporters also write these inputs flat.
Term as_matrix(Node node, Builder builder, size_t index, std::string_view name, int64_t rows,
               int64_t columns) {
  const Term given(builder, node.input(index));
  require(may_equal(given.type().size(), rows * columns), "input '", name, "' must have ", rows,
          " rows of ", columns, " elements, but is ", given.type());
  return given.with("reshape", given.list({rows, columns}));
}

/// Returns the first `count` codes of each row of bytes, as f32.
Term unpacked_codes(Builder builder, const Term& bytes, int64_t bits, int64_t count) {
  const Term shape = bytes.extents(0, bytes.rank() - 1).joined({bytes.count(1)});
  const auto filled = [&](double number) {
    return builder.op("expand", {builder.scalar(number, HXR_F32), shape});
  };
  const BlockFormat whole_rows{bits, bytes.shape().back() * 8 / bits, count};
  return {builder,
          builder.op("block_dequantize", {bytes, filled(1), filled(0)}, attributes_of(whole_rows))};
}

class MatMulNBits {
 public:
  MatMulNBits(Node node, Builder builder)
      : node_(node),
        builder_(builder),
        format_{checked_bits(node), positive_attribute(node, "block_size"),
                positive_attribute(node, "K")},
        columns_(positive_attribute(node, "N")) {}

  Values lower() const {
    supported_if(!node_.flag("weight_prepacked"),
                 "weights that are packed for CUDA are not implemented");
    require(format_.block * format_.bits % 8 == 0,
            "attribute 'block_size' must give whole bytes, but is ", format_.block);
    const Term a(builder_, node_.input(kA));
    require(a.rank() > 0 && may_equal(a.shape().back(), format_.k),
            "the rows of A must have K = ", format_.k, " elements, but A is ", a.type());
    const Term y = a.rank() == 1 ? product(a.unsqueezed({0})).squeezed({0}) : product(a);
    return {plus_bias(y, node_, kBias)};
  }

 private:
  enum Input : uint8_t { kA, kB, kScales, kZeros, kGroups, kBias };

  Term matrix(Input index, std::string_view name, int64_t width) const {
    return as_matrix(node_, builder_, index, name, columns_, width);
  }

  Term product(const Term& a) const {
    if (node_.input(kB).type().size() == 0) {  // This stands for weights that are all zero.
      return a.number(0).with("expand", a.extents(0, a.rank() - 1).joined({a.count(columns_)}));
    }
    const Term codes = matrix(kB, "B", format_.row_bytes());
    const Term scales = matrix(kScales, "scales", format_.blocks());
    if (has_shuffled_groups()) {
      return a.with("matmul", shuffled_weights(codes, scales).transposed({1, 0}));
    }
    Attributes attributes = attributes_of(format_);
    attributes.emplace_back("int8", node_.integer("accuracy_level", 0) == 4);
    return {builder_, builder_.op("block_matmul", {a, codes, scales, zeros(scales.dtype())},
                                  std::move(attributes))};
  }

  /// Zero points of u8 are packed as the codes are, with each row padded to whole bytes.
  Value zeros(hxr_dtype dtype) const {
    if (!node_.input(kZeros)) {
      return {};
    }
    if (node_.input(kZeros).dtype() != HXR_U8) {
      return matrix(kZeros, "zero_points", format_.blocks()).as(dtype);
    }
    const Term bytes = matrix(kZeros, "zero_points", (format_.blocks() * format_.bits + 7) / 8);
    return unpacked_codes(builder_, bytes, format_.bits, format_.blocks()).as(dtype);
  }

  /// `g_idx` names the block whose scale each of the K weights has. It is often just k / block.
  bool has_shuffled_groups() const {
    const Value groups = node_.input(kGroups);
    if (!groups || !groups.is_constant() || groups.type().size() < format_.k) {
      return static_cast<bool>(groups);
    }
    const Shape blocks = groups.load().to_vector<int64_t>();
    for (int64_t k = 0; k < format_.k; ++k) {
      if (blocks[k] != k / format_.block) {
        return true;
      }
    }
    return false;
  }

  Term shuffled_weights(const Term& codes, const Term& scales) const {
    const Term groups = input_of_rank(node_, builder_, kGroups, "g_idx", 1)
                            .sliced(0, 0, format_.k)
                            .with("reshape", codes.count(format_.k));
    const auto for_each_weight = [&](Value blocks) {
      return builder_.op("gather", {blocks, groups}, {{"axis", 1}, {"from_start_only", true}});
    };
    const Term numbers =
        unpacked_codes(builder_, codes, format_.bits, format_.k).as(scales.dtype());
    const Value given = zeros(scales.dtype());
    return (numbers - (given ? for_each_weight(given) : scales.number(format_.default_zero()))) *
           for_each_weight(scales);
  }

  Node node_;
  Builder builder_;
  BlockFormat format_;
  int64_t columns_;
};

}  // namespace

Ops block_weight_ops() {
  return {
      {.name = "MatMulNBits",
       .inputs = {3, 6},
       .attributes = "K N accuracy_level bits block_size weight_prepacked",
       .lower = [](Node node, Builder builder) { return MatMulNBits(node, builder).lower(); }},
  };
}

}  // namespace hexrun::microsoft
