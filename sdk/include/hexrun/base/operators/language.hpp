// Typed views of the `base` operators of language models: attention with a KV cache, rotary
// positions, and weights that are quantised in blocks.
#pragma once

#include "hexrun/base/operators/operator_view.hpp"

namespace hexrun::base {

/// `rotary`, which turns pairs among the first R channels of x[batch, heads, tokens, size]. The two
/// tables are broadcast to [batch, heads, tokens, R], so both channels of a pair have an entry.
class Rotary : public OperatorView {
 public:
  explicit Rotary(sdk::Node node) : OperatorView(node, matches(node), "Rotary") {}
  static bool matches(sdk::Node node) { return base::is(node, OpKind::kRotary); }

  sdk::Operand x() const { return operand(0); }
  sdk::Operand cosines() const { return operand(1); }
  sdk::Operand sines() const { return operand(2); }

  /// Whether the channels of a pair are neighbours. Otherwise they are R / 2 apart.
  bool interleaved() const { return flag("interleaved"); }

  /// Whether x may also be broadcast to the tables' batch, heads and tokens.
  bool broadcasts() const { return flag("broadcasts"); }
};

/// Which rows of a softmax give zeros in place of NaN.
enum class SoftmaxGuard : uint8_t {
  kNone,
  kBlind,  ///< Those of queries that see no key.
  kNan,    ///< Any whose weights would be NaN.
};

/// `cached_attention`. Its tensors are [batch, heads, tokens, size], and neighbouring query heads
/// share a head of keys and values. Every operand after the values may be null.
class CachedAttention : public OperatorView {
 public:
  explicit CachedAttention(sdk::Node node) : OperatorView(node, matches(node), "CachedAttention") {}
  static bool matches(sdk::Node node) { return base::is(node, OpKind::kCachedAttention); }

  sdk::Operand queries() const { return operand(0); }
  sdk::Operand keys() const { return operand(1); }
  sdk::Operand values() const { return operand(2); }

  /// Booleans that say which keys are seen, or numbers to add to the scores. It has rank 4, and is
  /// broadcast to [batch, heads, queries, keys].
  sdk::Operand mask() const { return operand(3); }

  /// They may be f16 or bf16 where the queries are f32. The new keys and values are then rounded.
  sdk::Operand past_keys() const { return operand(4); }
  sdk::Operand past_values() const { return operand(5); }

  /// These two i64 lists come together. `starts` says, for each sequence, how many tokens of the
  /// past are kept before the new ones. The present has max(past, `length`) tokens, and ends in
  /// zeros. Without them, the present is the whole past and then the new tokens.
  sdk::Operand starts() const { return operand(6); }
  sdk::Operand length() const { return operand(7); }

  /// As `Rotary` has them, but with one head. They turn the queries and the new keys, which they
  /// may also broadcast.
  sdk::Operand cosines() const { return operand(8); }
  sdk::Operand sines() const { return operand(9); }
  bool interleaved() const { return flag("interleaved"); }

  double scale() const { return real("scale"); }

  /// Unless it is 0, a score s becomes softcap x tanh(s / softcap) before the mask is added.
  double softcap() const { return real("softcap", 0); }

  /// Query i has the position p = start + i. If this is set, it sees no key after p.
  bool causal() const { return flag("causal"); }

  /// Unless it is 0, a query sees no key before p + 1 - window.
  int64_t window() const { return integer("window", 0); }

  /// Whether the mask may have too few columns. The keys that it lacks are then hidden.
  bool short_mask() const { return flag("short_mask"); }

  /// Whether it is an error for the mask to have too many columns. Otherwise they are ignored.
  bool exact_mask() const { return flag("exact_mask"); }

  /// If this is 0, the queries have the result's batch, heads and tokens, and a cache has its
  /// batch. Otherwise each head of K and of V stands for so many, and the queries, K, V and the
  /// mask are broadcast against each other, as matmuls and a sum would do.
  int64_t repeats() const { return integer("repeats", 0); }

  SoftmaxGuard guard() const {
    return has("guard") ? choice<SoftmaxGuard>("guard", {"none", "blind", "nan"})
                        : SoftmaxGuard::kNone;
  }

  /// The node has either one output or all three.
  bool has_cache() const { return num_outputs() > 1; }
  sdk::Value present_keys() const { return output(1); }
  sdk::Value present_values() const { return output(2); }
};

/// `block_dequantize`, which gives a matrix W[..., K] from its codes, or `block_matmul`, which
/// multiplies x[..., K] by the transpose of such a W[N, K]:
///
///   W[n, k] = (code[n, k] - zeros[n, k / block]) x scales[n, k / block]
class BlockQuantized : public OperatorView {
 public:
  explicit BlockQuantized(sdk::Node node) : OperatorView(node, matches(node), "BlockQuantized") {}
  static bool matches(sdk::Node node) {
    return base::is(node, OpKind::kBlockDequantize, OpKind::kBlockMatMul);
  }

  /// Unsigned numbers of `bits()` bits in a u8 tensor, from each byte's lowest bits up. Each row
  /// is padded to whole blocks.
  sdk::Operand codes() const { return operand(first()); }
  sdk::Operand scales() const { return operand(first() + 1); }

  /// They have the type of the scales. If they are left out, each is 2^(bits - 1).
  sdk::Operand zeros() const { return operand(first() + 2); }

  int64_t bits() const { return integer("bits"); }  ///< 2, 4 or 8.
  int64_t block() const { return integer("block"); }
  int64_t k() const { return integer("k"); }

  // The rest is only for `block_matmul`.

  sdk::Operand x() const { return first() > 0 ? operand(0) : sdk::Operand(); }

  /// Whether a device may round x to 8 bits, with a scale for each block of it.
  bool allows_int8() const { return flag("int8"); }

 private:
  size_t first() const { return base::is(*this, OpKind::kBlockMatMul) ? 1 : 0; }
};

}  // namespace hexrun::base
