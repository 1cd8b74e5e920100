// Matmuls whose weights are quantised in blocks: MatMulNBits, whose integer codes stay packed, and
// MatMulBnb4, whose codes are entries of a table and are expanded at load.
#include "packed_codes.hpp"

namespace hexrun::microsoft {
namespace {

/// Returns input `index` as a matrix. Exporters also write these inputs flat.
Term as_matrix(Node node, Builder builder, size_t index, std::string_view name, int64_t rows,
               int64_t columns) {
  const Term given(builder, node.input(index));
  require(may_equal(given.type().size(), rows * columns), "input '", name, "' must have ", rows,
          " rows of ", columns, " elements, but is ", given.type());
  return given.with("reshape", given.list({rows, columns}));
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

/// What the 16 codes stand for, as FP4 and as NF4 (Dettmers and others, "QLoRA", 2023).
constexpr std::array<std::array<float, 16>, 2> kFourBitFloats{{
    {0, 1.0F / 192, 2.0F / 3, 1, 1.0F / 3, 0.5F, 1.0F / 6, 0.25F, -0.0F, -1.0F / 192, -2.0F / 3, -1,
     -1.0F / 3, -0.5F, -1.0F / 6, -0.25F},
    {-1, -0.6961928F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F, -0.091050036F, 0,
     0.0795803F, 0.1609302F, 0.2461123F, 0.33791524F, 0.44070983F, 0.562617F, 0.72295684F, 1},
}};

/// The blocks run on from one row of W[N, K] to the next. A byte's first code is in its high bits.
Values lower_bnb4_matmul(Node node, Builder builder) {
  const int64_t type = node.integer("quant_type");
  require(type == 0 || type == 1, "attribute 'quant_type' must be 0 or 1, but is ", type);
  std::vector<float> pairs;
  for (int byte = 0; byte < 256; ++byte) {
    pairs.insert(pairs.end(), {kFourBitFloats[type][byte / 16], kFourBitFloats[type][byte % 16]});
  }
  const Shape shape{positive_attribute(node, "N"), positive_attribute(node, "K")};
  const int64_t size = count_elements(shape);
  const int64_t block = std::min(positive_attribute(node, "block_size"), size);
  const int64_t blocks = (size + block - 1) / block;
  const Term bytes = as_matrix(node, builder, 1, "B", 1, (size + 1) / 2);
  require(bytes.dtype() == HXR_U8, "input 'B' must be u8, but is ", node.input(1).type());
  const Term scales = as_matrix(node, builder, 2, "absmax", blocks, 1);
  const Term table(builder, builder.constant({HXR_F32, Shape{256, 2}, pairs.data()}));
  const Term units =
      table.gathered(0, bytes.as(HXR_I32))
          .flat()
          .padded(0, table.count(0), table.count(blocks * block - (size + 1) / 2 * 2))
          .with("reshape", table.list({blocks, block}));
  const Term weights = (units * scales.as(HXR_F32))
                           .flat()
                           .sliced(0, 0, size)
                           .with("reshape", table.list(shape))
                           .as(scales.dtype());
  return {base::matmul(builder, node.input(0),
                       base::transposed_if(node.flag("transB", true), builder, weights))};
}

}  // namespace

Ops block_matmul_ops() {
  return {
      {.name = "MatMulNBits",
       .inputs = {3, 6},
       .attributes = "K N accuracy_level bits block_size weight_prepacked",
       .lower = [](Node node, Builder builder) { return MatMulNBits(node, builder).lower(); }},
      {.name = "MatMulBnb4",
       .inputs = 3,
       .attributes = "K N block_size quant_type training_mode transB",
       .lower = lower_bnb4_matmul},
  };
}

}  // namespace hexrun::microsoft
