// Cases of the operators of language models: attention with a KV cache, rotary positions, and
// weights that are quantised in blocks.
#include <cmath>

#include "conform/generators/generators.hpp"

namespace hexrun::cli::conform {
namespace {

/// The cosines and the sines, for the first channels of a tensor of rank 4.
Names rotary_tables(CaseBuilder& builder, Shape shape) {
  shape[0] = builder.chance(0.5) ? 1 : shape[0];
  shape[3] = 2 * (builder.chance(0.6) ? shape[3] / 2 : builder.pick(1, shape[3] / 2));
  return {builder.operand(shape), builder.operand(shape)};
}

Name rotary(CaseBuilder& builder) {
  const Shape shape{builder.extent(1, 2), builder.pick(1, 3), builder.extent(1, 20),
                    builder.channels(128) + 1};
  const Name x = builder.strided_input(shape);
  const Names tables =
      rotary_tables(builder, {shape[0], builder.chance(0.7) ? 1 : shape[1], shape[2], shape[3]});
  return builder.op("rotary", {x, tables[0], tables[1]}, {{"interleaved", builder.chance(0.5)}});
}

/// Writes one `cached_attention`, whose operands are in the order of `base::CachedAttention`.
class AttentionCase {
 public:
  explicit AttentionCase(CaseBuilder& builder)
      : builder_(builder),
        batch_(builder.chance(0.5) ? 1 : builder.extent(1, 3)),
        shared_heads_(builder.pick(1, 3)),
        heads_(shared_heads_ * builder.one_of({1, 1, 2, 3, 4, 7})),
        head_size_(builder.chance(0.5) ? builder.one_of({32, 64, 128}) : builder.channels(256)),
        value_size_(builder.chance(0.7) ? head_size_ : builder.channels(130)),
        queries_(builder.extent(1, builder.one_of({1, 7, 40}))),
        new_keys_(builder.chance(0.8) ? queries_ : builder.extent(1, 40)),
        has_cache_(builder.chance(0.8)),
        broadcasts_(builder.chance(0.2)),
        length_(new_keys_) {}

  Name write() && {
    const int64_t key_batch = has_cache_ || builder_.chance(0.7) ? batch_ : 1;
    Shape queries{batch_, heads_, queries_, head_size_};
    if (broadcasts_) {
      queries[builder_.pick(0, 2)] = 1;
      attributes_.emplace_back("repeats", heads_ / shared_heads_);
    }
    operands_[0] = builder_.strided_input(queries);
    operands_[1] = builder_.strided_input({key_batch, shared_heads_, new_keys_, head_size_});
    operands_[2] = builder_.strided_input({key_batch, shared_heads_, new_keys_, value_size_});
    // A turned key may round either way to 16 bits.
    const bool is_narrow = builder_.chance(0.2);
    const bool has_positions = builder_.chance(0.6);
    if (has_cache_) {
      add_cache(is_narrow ? builder_.one_of({HXR_F16, HXR_BF16}) : HXR_F32);
    }
    if (!is_narrow && has_positions && head_size_ > 1) {
      add_positions(key_batch);
    }
    if (builder_.chance(0.6)) {
      add_mask();
    }
    add_rules();
    const Names results =
        builder_.multi_output_op(has_cache_ ? 3 : 1, "cached_attention", operands_, attributes_);
    for (const Name& present : std::span(results).subspan(1)) {
      builder_.output(present);
    }
    return results[0];
  }

 private:
  void add_cache(hxr_dtype dtype) {
    int64_t past = 0;
    if (builder_.chance(0.85)) {
      past = builder_.extent(0, builder_.one_of({0, 20, 20, 300}));
      operands_[4] = builder_.input({batch_, shared_heads_, past, head_size_}, {dtype});
      operands_[5] = builder_.input({batch_, shared_heads_, past, value_size_}, {dtype});
    }
    length_ = past + new_keys_;
    if (!broadcasts_ && builder_.chance(0.4)) {
      // The sequences keep different parts of the past, and the present may be no longer than it.
      const int64_t latest = builder_.chance(0.5) ? past : std::max<int64_t>(past - new_keys_, 0);
      Shape starts(batch_);
      for (int64_t sequence = 0; sequence < batch_; ++sequence) {
        starts[sequence] = latest / (sequence + 1);
      }
      const int64_t wanted = latest + new_keys_ + builder_.one_of({0, 0, 5});
      operands_[6] = builder_.ints(starts, true);
      operands_[7] = builder_.ints({wanted}, true);
      length_ = std::max(past, wanted);
    }
  }

  /// The tables have a row for each token, or one for all if the queries are not the new keys.
  void add_positions(int64_t batch) {
    const int64_t tokens = builder_.chance(0.9) && queries_ == new_keys_ ? queries_ : 1;
    std::ranges::copy(rotary_tables(builder_, {batch, 1, tokens, head_size_}), &operands_[8]);
    attributes_.emplace_back("interleaved", builder_.chance(0.5));
  }

  void add_mask() {
    Shape shape{batch_, heads_, queries_, length_ + builder_.one_of({0, 0, 0, 3})};
    for (int64_t& extent : shape) {
      extent = builder_.chance(&extent == &shape.back() ? 0.1 : 0.4) ? 1 : extent;
    }
    if (builder_.chance(0.2)) {
      shape.back() -= shape.back() / 3;
      attributes_.emplace_back("short_mask", true);
    }
    const bool is_boolean = builder_.chance(0.5);
    operands_[3] = builder_.operand(shape, is_boolean ? kBooleans : ValueRange{HXR_F32, -20, 0});
  }

  void add_rules() {
    attributes_.emplace_back("scale", 2 / std::sqrt(static_cast<double>(head_size_)));
    attributes_.emplace_back("softcap", builder_.one_of({0.0, 0.0, 0.0, 1.5}));
    attributes_.emplace_back("causal", !broadcasts_ && builder_.chance(0.5));
    attributes_.emplace_back("window",
                             broadcasts_ ? 0 : builder_.one_of<int64_t>({0, 0, 0, 1, 9, 140}));
    attributes_.emplace_back("guard", builder_.one_of({"none", "blind", "nan"}));
  }

  CaseBuilder& builder_;
  const int64_t batch_;
  const int64_t shared_heads_;
  const int64_t heads_;
  const int64_t head_size_;
  const int64_t value_size_;
  const int64_t queries_;
  const int64_t new_keys_;
  const bool has_cache_;
  const bool broadcasts_;  ///< The queries lack an axis, which another operand may have.
  int64_t length_;
  Names operands_ = Names(10);
  sdk::Attributes attributes_;
};

Name cached_attention(CaseBuilder& builder) { return AttentionCase(builder).write(); }

/// A format of weights in blocks. Its K may end within a block.
struct Blocks {
  Blocks(CaseBuilder& builder, int64_t depth)
      : bits(builder.one_of({2, 4, 4, 4, 8, 8})),
        block(builder.one_of({4, 16, 32, 32, 32, 64, 128})),
        k(depth),
        has_zeros(builder.chance(0.5)),
        has_whole_zeros(builder.chance(0.5)) {}

  /// Returns the codes, the scales and perhaps the zero points, each made by `make(shape, range)`.
  template <class Make>
  Names operands(CaseBuilder& builder, const Shape& rows, const Make& make) const {
    const int64_t blocks = (k + block - 1) / block;
    const auto with_columns = [&](int64_t columns) {
      Shape shape = rows;
      shape.push_back(columns);
      return shape;
    };
    const auto codes = static_cast<double>(1 << bits);
    const double scale = 2 * weight_range(k).greatest / codes;
    Names names{make(with_columns(blocks * block * bits / 8), ValueRange{HXR_U8, 0, 255}),
                make(with_columns(blocks), ValueRange{HXR_F32, -scale, scale})};
    if (has_zeros) {
      const Name zeros = make(with_columns(blocks), ValueRange{HXR_F32, 0, codes - 1});
      names.push_back(has_whole_zeros ? builder.op("floor", {zeros}) : zeros);
    }
    return names;
  }

  sdk::Attributes attributes() const { return {{"bits", bits}, {"block", block}, {"k", k}}; }

  Name multiply(CaseBuilder& builder, const Name& x, int64_t n, bool is_constant = true) const {
    Names names = operands(builder, {n}, [&](const Shape& shape, const ValueRange& range) {
      return is_constant ? builder.constant(shape, range) : builder.input(shape, range);
    });
    names.insert(names.begin(), x);
    return builder.op("block_matmul", names, attributes());
  }

  int64_t bits;
  int64_t block;
  int64_t k;
  bool has_zeros;
  bool has_whole_zeros;
};

Name block_dequantize(CaseBuilder& builder) {
  const Blocks blocks(builder, builder.channels(515));
  Shape rows(builder.pick(0, 3));
  std::ranges::generate(rows, [&] { return builder.extent(1, 6); });
  const auto make = [&](const Shape& shape, const ValueRange& range) {
    return builder.strided_input(shape, range);
  };
  const Name weights =
      builder.op("block_dequantize", blocks.operands(builder, rows, make), blocks.attributes());
  return builder.epilogue(weights, {blocks.k});
}

/// The rows of a step or of a prompt, with K channels.
Name rows_of(CaseBuilder& builder, int64_t k) {
  Shape shape{builder.extent(1, builder.one_of({1, 12, 70})), k};
  if (builder.chance(0.5)) {
    shape.insert(shape.begin(), builder.extent(1, 2));
  }
  return builder.strided_input(shape);
}

Name block_matmul(CaseBuilder& builder) {
  const Blocks blocks(builder,
                      builder.chance(0.3) ? builder.pick(500, 3000) : builder.channels(515));
  const int64_t n = builder.channels(256);
  const Name x = rows_of(builder, blocks.k);
  return builder.epilogue(blocks.multiply(builder, x, n, builder.chance(0.9)), {n});
}

/// A decoder's MLP, x + down(silu(gate(norm(x))) * up(norm(x))), with large enough weights for the
/// kernels that only wait for memory. `multiply(x, k, n)` makes a layer.
template <class Multiply>
Name gated_mlp(CaseBuilder& builder, const Multiply& multiply) {
  const int64_t width = builder.one_of({256, 259, 320});
  const int64_t hidden = builder.one_of({256, 262, 520});
  const Name x = rows_of(builder, width);
  const Name batched_x = builder.op("reshape", {x, builder.ints({1, -1, width})});
  Name normal = builder.op("layer_norm", {batched_x},
                           {{"axes", Shape{2}}, {"epsilon", 1e-5}, {"keep_mean", true}});
  if (builder.chance(0.8)) {
    normal = builder.op("mul", {builder.constant({width}), normal});
  }
  const Name gate = multiply(normal, width, hidden);
  const Name up = multiply(normal, width, hidden);
  if (builder.chance(0.2)) {
    builder.output(builder.one_of({normal, up}));
  }
  const Name gated = builder.op("mul", {builder.op("silu", {gate}), up});
  return builder.op("add", {batched_x, multiply(gated, hidden, width)});
}

/// The weights may be exact in 16 bits, as those of a model that stores them so are.
Name gated_float_mlp(CaseBuilder& builder) {
  const hxr_dtype stored = builder.one_of({HXR_F32, HXR_F16, HXR_BF16});
  return gated_mlp(builder, [&](const Name& x, int64_t k, int64_t n) {
    ValueRange range = weight_range(k);
    range.dtype = stored;
    Name weights = builder.constant({k, n}, range);
    if (stored != HXR_F32) {
      weights = builder.op("cast", {weights}, {{"to", int64_t{HXR_F32}}});
    }
    return builder.op("matmul", {x, weights});
  });
}

Name gated_block_mlp(CaseBuilder& builder) {
  Blocks blocks(builder, 0);
  blocks.block = std::max<int64_t>(blocks.block, 16);
  return gated_mlp(builder, [&](const Name& x, int64_t k, int64_t n) {
    blocks.k = k;
    return blocks.multiply(builder, x, n);
  });
}

}  // namespace

Generators language_generators() {
  return {{"rotary", rotary},
          {"cached_attention", cached_attention, 6},
          {"block_dequantize", block_dequantize},
          {"block_matmul", block_matmul, 4},
          {"matmul", gated_float_mlp, 2, "gated_mlp"},
          {"block_matmul", gated_block_mlp, 2, "gated_block_mlp"}};
}

}  // namespace hexrun::cli::conform
