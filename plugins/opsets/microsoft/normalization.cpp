// Layer norms that are fused with the sum before them: of a residual, or of a token's embeddings.
#include "operands.hpp"

namespace hexrun::microsoft {
namespace {

/// Normalises the last axis. With `keep_mean` it is RMS norm.
Term normalized_rows(Node node, const Term& x, Value gamma, bool keep_mean) {
  require_shape(gamma, "gamma", {x.shape().back()});
  return x.apply("layer_norm", {{"axes", x.rank() - 1},
                                {"epsilon", node.real("epsilon", 1e-12F)},
                                {"keep_mean", keep_mean}}) *
         gamma;
}

/// The outputs are the result, the mean, the inverse deviation and the sum.
Values lower_skip_norm(Node node, Builder builder) {
  const bool is_simplified = node.op() == "SkipSimplifiedLayerNormalization";
  const Term x(builder, node.input(0));
  require(x.rank() == 2 || x.rank() == 3, "the input must have rank 2 or 3, but is ", x.type());
  require_broadcasts_to(node.input(1).shape(), x.shape());
  const Term sum = plus_bias(x, node, is_simplified ? 3 : 4) + node.input(1);
  const Term scaled = normalized_rows(node, sum, node.input(2), is_simplified);
  Values results{is_simplified ? scaled : plus_bias(scaled, node, 3, "beta"), {}, {}, sum};
  if (is_wanted(node, 1) || is_wanted(node, 2)) {
    const Shape last{x.rank() - 1};
    const Term wide = sum.as(HXR_F32);
    const Term mean = wide.reduced("reduce_mean", last) * (is_simplified ? 0 : 1);
    const Term variance = ((wide - mean) * (wide - mean)).reduced("reduce_mean", last);
    results[1] = mean;
    results[2] = wide.number(1) / (variance + node.real("epsilon", 1e-12F)).apply("sqrt");
  }
  return results;
}

/// EmbedLayerNormalization, and its form whose tables, gamma and beta are quantised.
class EmbeddingNorm {
 public:
  EmbeddingNorm(Node node, Builder builder)
      : node_(node), builder_(builder), is_quantized_(node.op() == "QEmbedLayerNormalization") {}

  /// The outputs are the result, the number of ones in each row of the mask, and the sum.
  Values lower() const {
    const Term ids = input(kIds, "input_ids", 2);
    const Term positions = !is_quantized_ && node_.input(kPositionIds)
                               ? input(kPositionIds, "position_ids", 2)
                               : ids.positions(1).unsqueezed({0});
    require_broadcasts_to(positions.shape(), ids.shape());
    Term sum =
        rows(kWords, "word_embedding", ids) + rows(kPositions, "position_embedding", positions);
    if (node_.input(kSegmentIds) || node_.input(kSegments)) {
      const Term segments = input(kSegmentIds, "segment_ids", 2);
      require_shape(segments, "segment_ids", ids.type().copy_shape());
      sum = sum + rows(kSegments, "segment_embedding", segments);
    }
    const Term beta = real(kBeta, input(kBeta, "beta", 1));
    require_shape(beta, "beta", {sum.shape().back()});
    const Term y =
        normalized_rows(node_, sum, real(kGamma, input(kGamma, "gamma", 1)), false) + beta;
    return {y, lengths(ids), sum};
  }

 private:
  enum Input : uint8_t {
    kIds,
    kSegmentIds,
    kWords,
    kPositions,
    kSegments,
    kGamma,
    kBeta,
    kMask,
    kPositionIds,
  };

  Term input(Input index, std::string_view name, int64_t rank) const {
    return input_of_rank(node_, builder_, index, name, rank);
  }

  /// The five quantised inputs have their scales after the mask, and then their zero points.
  Term real(Input index, const Term& stored) const {
    if (!is_quantized_) {
      return stored;
    }
    const size_t scale = kMask + 1 + index - kWords;
    require(static_cast<bool>(node_.input(scale)), "input ", scale,
            " is a scale that the operator needs, but is left out");
    return dequantized(builder_, stored, node_.input(scale), node_.input(scale + 5));
  }

  Term rows(Input table, std::string_view name, const Term& ids) const {
    return real(
        table, input(table, name, 2).with("gather", ids, {{"axis", 0}, {"from_start_only", true}}));
  }

  Term lengths(const Term& ids) const {
    if (!node_.input(kMask)) {
      return ids.number(0).as(HXR_I32).with("expand", ids.extent(0));
    }
    const Term ones = input(kMask, "mask", 2).with("equal", 1).as(HXR_F32);
    return ones.reduced("reduce_sum", Shape{1}, false).as(HXR_I32);
  }

  Node node_;
  Builder builder_;
  bool is_quantized_;
};

Values lower_embedding_norm(Node node, Builder builder) {
  return EmbeddingNorm(node, builder).lower();
}

}  // namespace

Ops normalization_ops() {
  return {
      {.name = "SkipLayerNormalization",
       .inputs = {3, 5},
       .outputs = {1, 4},
       .attributes = "epsilon",
       .lower = lower_skip_norm},
      {.name = "SkipSimplifiedLayerNormalization",
       .inputs = {3, 4},
       .outputs = {1, 4},
       .attributes = "epsilon",
       .lower = lower_skip_norm},
      {.name = "EmbedLayerNormalization",
       .inputs = {1, 9},
       .outputs = {1, 3},
       .attributes = "epsilon mask_index_type",
       .lower = lower_embedding_norm},
      {.name = "QEmbedLayerNormalization",
       .inputs = {1, 18},
       .outputs = {1, 2},
       .attributes = "epsilon",
       .lower = lower_embedding_norm},
  };
}

}  // namespace hexrun::microsoft
