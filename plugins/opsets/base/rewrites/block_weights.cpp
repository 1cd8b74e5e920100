// Makes `block_matmul` nodes, whose weights stay packed: from weights that a model has quantised
// and from a language model's float weights, when the user asks for int8.
#include <bit>
#include <cmath>
#include <deque>
#include <unordered_set>

#include "common/block_codes.hpp"
#include "rewrites/rules.hpp"

namespace hexrun::base {
namespace {

/// The weights that share a scale where Hexrun chooses, and the multiple that kernels like.
constexpr int64_t kBlock = 32;

Value add_codes(Builder builder, const BlockFormat& format, Value weights, Value scales,
                int64_t zero) {
  return builder.op(
      "block_quantize", {weights, scales},
      {{"bits", format.bits}, {"block", format.block}, {"k", format.k}, {"zero", zero}});
}

Value add_matmul(Builder builder, const BlockFormat& format, Values operands, bool allows_int8) {
  return builder.op(
      "block_matmul", std::move(operands),
      {{"bits", format.bits}, {"block", format.block}, {"k", format.k}, {"int8", allows_int8}});
}

/// The `dequantize` of constant bytes that a matmul's weights come from.
struct StoredWeights {
  Quantize dequantize;
  bool is_transposed;
};

// A frontend dequantises blocks at rank 3, and then reshapes them and slices off any padding. A
// cast to 16 bits and back would only lose precision.
std::optional<StoredWeights> find_stored(Value weights) {
  const auto skip = [&](auto... kinds) {
    const bool is_skipped = is(weights.producer(), kinds...);
    weights = is_skipped ? first_input(weights.producer()) : weights;
    return is_skipped;
  };
  const auto skip_casts = [&] {
    while (is_float(weights.dtype()) && skip(OpKind::kCast, OpKind::kNarrow)) {
    }
  };
  skip_casts();
  const auto transpose = as<Transpose>(weights.producer());
  const bool is_transposed = transpose && transpose->axes()[0] == 1 && skip(OpKind::kTranspose);
  skip_casts();
  const int64_t k_axis = is_transposed ? 1 : 0;
  if (const auto slice = as<Slice>(weights.producer());
      slice && std::ranges::equal(slice->axes(), Shape{k_axis}) && slice->starts().scalar() == 0 &&
      slice->steps().scalar() == 1) {
    skip(OpKind::kSlice);
  }
  const Shape matrix = weights.type().copy_shape();
  skip(OpKind::kReshape);
  if (!is(weights.producer(), OpKind::kDequantize) || weights.dtype() != HXR_F32 ||
      !std::ranges::all_of(weights.producer().inputs(), &Value::is_constant)) {
    return std::nullopt;
  }
  const Quantize dequantize(weights.producer());
  const Dims shape = weights.shape();
  const bool keeps_columns =
      matrix.size() == 2 && (shape.size() == 2 || shape.size() == 3) &&
      (is_transposed ? shape.front() == matrix[0] : shape.back() == matrix[1]);
  if (!keeps_columns || size_of(dequantize.x().dtype()) != 1 || weights.type().size() == 0) {
    return std::nullopt;
  }
  return StoredWeights{dequantize, is_transposed};
}

/// Returns an operand of the `dequantize` as [blocks, block, N], with 1 where it is broadcast.
Term by_block(Builder builder, const StoredWeights& stored, Value operand) {
  const int64_t rank = stored.dequantize.x().rank();
  Term term = Term(builder, operand).unsqueezed(range_of_axes(0, rank - operand.rank()));
  term = rank == 2 ? term.unsqueezed({stored.is_transposed ? 1 : 0}) : term;
  return stored.is_transposed ? term.transposed({1, 2, 0}) : term;
}

bool fits_four_bits(Value integers, int offset) {
  const sdk::Constant loaded = integers.load();
  const std::span bytes(static_cast<const uint8_t*>(loaded.data), loaded.bytes());
  uint8_t seen = 0;
  for (const uint8_t byte : bytes) {
    seen |= static_cast<uint8_t>(byte + offset);
  }
  return seen < 16;
}

/// Weights of 8 bits with one scale for each column are left to the QDQ rewrites, and so is any
/// layer whose input is quantised too.
Values keep_weights_packed(Node node, Builder builder) {
  const MatMul op(node);
  const bool is_candidate = op.b().rank() == 2 && op.b().dtype() == HXR_F32 &&
                            !is(op.a().producer(), OpKind::kDequantize);
  const std::optional<StoredWeights> stored = is_candidate ? find_stored(op.b()) : std::nullopt;
  if (!stored) {
    return {};
  }
  const Quantize& source = stored->dequantize;
  const bool is_signed = source.x().dtype() == HXR_I8;
  const int64_t bits = fits_four_bits(source.x(), is_signed ? 8 : 0) ? 4 : 8;
  const Term integers = by_block(builder, *stored, source.x());
  const Term scales = by_block(builder, *stored, source.scale());
  const Term zeros = by_block(builder, *stored, source.zero());
  const int64_t k = op.b().shape()[0];
  const int64_t n = op.b().shape()[1];
  const bool has_blocks = source.x().rank() == 3;
  const bool is_one_block = integers.shape()[0] == 1;
  const BlockFormat format{
      bits, is_one_block ? (k + kBlock - 1) / kBlock * kBlock : integers.shape()[1], k};
  if ((bits == 8 && !has_blocks) || format.block * bits % 8 != 0 || scales.shape()[1] != 1 ||
      zeros.shape()[1] != 1 || format.blocks() != integers.shape()[0]) {
    return {};
  }
  const auto by_row = [&](const Term& parameter) {
    return parameter.with("expand", parameter.list({format.blocks(), 1, n}))
        .squeezed({1})
        .transposed({1, 0});
  };
  Term matrix = integers.with("reshape", integers.list({-1, n}));
  matrix = matrix.shape()[0] == k ? matrix : matrix.sliced(0, 0, k);
  const int offset = is_signed ? format.default_zero() : 0;
  const bool is_symmetric =
      std::ranges::all_of(source.zero().load().to_vector<int>(),
                          [&](int zero) { return zero + offset == format.default_zero(); });
  return {add_matmul(builder, format,
                     {op.a(), add_codes(builder, format, matrix, {}, offset), by_row(scales),
                      is_symmetric ? Value() : by_row(zeros.as(HXR_F32) + offset)},
                     false)};
}

/// Whether an attention with a KV cache is near the node: a breadth-first search, which in any
/// decoder ends within a layer.
bool is_in_decoder(Node node) {
  constexpr size_t kMostNodes = 128;
  std::unordered_set<const hxr_node*> seen{node.get()};
  std::deque<Node> queue{node};
  const auto visit = [&](Node next) {
    if (next && seen.size() < kMostNodes && seen.insert(next.get()).second) {
      queue.push_back(next);
    }
  };
  for (; !queue.empty(); queue.pop_front()) {
    const Node next = queue.front();
    if (const auto attention = as<CachedAttention>(next); attention && attention->has_cache()) {
      return true;
    }
    for (const Value input : next.inputs()) {
      visit(input && is_float(input.dtype()) ? input.producer() : Node());
    }
    if (is_float(next.output().dtype())) {
      std::ranges::for_each(next.output().users(), visit);
    }
  }
  return false;
}

/// Returns max|w| / 127 for each block of each column, rounded up to a bf16 so that a backend can
/// store it in 16 bits. Returns nothing if a weight is not finite.
std::vector<float> symmetric_scales(const TensorView& weights, const BlockFormat& format) {
  const int64_t n = weights.dims[1];
  const uint32_t* elements = static_cast<const uint32_t*>(weights.data);
  std::vector<float> scales(n * format.blocks());
  sdk::parallel_for(format.blocks(), [&](int64_t block, size_t) {
    // Without their signs, floats are ordered as their bits are, with NaN above the infinity.
    std::vector<uint32_t> largest(n);
    for (int64_t k = block * kBlock; k < std::min(format.k, (block + 1) * kBlock); ++k) {
      for (int64_t i = 0; i < n; ++i) {
        largest[i] = std::max(largest[i], elements[k * n + i] & 0x7FFFFFFF);
      }
    }
    for (int64_t i = 0; i < n; ++i) {
      const float step = std::max(std::bit_cast<float>(largest[i]) / 127, 1e-30F);
      const uint32_t rounded_up = (std::bit_cast<uint32_t>(step) + 0xFFFF) & 0xFFFF0000;
      scales[i * format.blocks() + block] =
          std::isfinite(step) ? std::bit_cast<float>(rounded_up) : step;
    }
  });
  const auto is_finite = [](float scale) { return std::isfinite(scale); };
  return std::ranges::all_of(scales, is_finite) ? scales : std::vector<float>();
}

}  // namespace

Rules block_weight_rules() { return {{OpKind::kMatMul, keep_weights_packed}}; }

// A language model's activations have a few huge channels, which would leave one scale for the
// whole tensor no steps for the rest. So both operands get a scale for each block.
Values quantize_in_blocks(Node node, Builder builder) {
  if (is(node, OpKind::kBlockMatMul)) {
    return {add_matmul(builder, BlockFormat::of(node), node.inputs(), true)};
  }
  const std::optional<MatMul> op = is(node, OpKind::kMatMul) ? as<MatMul>(node) : std::nullopt;
  if (!op || !op->b().is_constant() || op->b().rank() != 2 || op->b().dtype() != HXR_F32 ||
      op->b().shape()[0] < kBlock || op->a().get()->range != nullptr || !is_in_decoder(node)) {
    return {};
  }
  const BlockFormat format{8, kBlock, op->b().shape()[0]};
  const std::vector<float> numbers = symmetric_scales(op->b().load(), format);
  if (numbers.empty()) {
    return {};
  }
  const Value scales =
      builder.constant({HXR_F32, Shape{op->b().shape()[1], format.blocks()}, numbers.data()});
  const Value codes = add_codes(builder, format, op->b(), scales, format.default_zero());
  return {add_matmul(builder, format, {op->a(), codes, scales}, true)};
}

}  // namespace hexrun::base
