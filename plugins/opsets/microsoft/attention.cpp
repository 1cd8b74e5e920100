// Attention and QAttention, which project their input to Q, K and V themselves, and
// MultiHeadAttention, which is given all three.
//
// A mask does not hide a key outright. It adds `mask_filter_value` to that key's score.
#include <cmath>

#include "heads.hpp"
#include "token_extents.hpp"

namespace hexrun::microsoft {
namespace {

/// The operands of any of the three operators. The first three are [batch, heads, tokens, size].
struct AttentionOperands {
  Term queries;
  Term keys;
  Term values;
  Term front;      ///< The batch and the number of queries.
  Term key_count;  ///< Of the new keys, as a list of one.
  bool is_square;  ///< Whether there are surely as many new keys as queries.
  Value mask;
  Value bias;
  Value past_keys;
  Value past_values;
  Value past_length;  ///< If it is given, the past is a buffer with room for the new tokens.
};

class MaskedAttention {
 public:
  MaskedAttention(Node node, Builder builder, const AttentionOperands& given)
      : node_(node),
        builder_(builder),
        given_(given),
        scaled_(node, given.queries),
        past_length_(count_past()),
        length_(past_length_ + given.key_count) {}

  /// Returns the output, the present keys and the present values.
  Values results() const {
    const bool is_causal = node_.flag("unidirectional") && given_.is_square;
    const std::optional<Term> added = bias(node_.flag("unidirectional") && !is_causal);
    const Value mask = added ? Value(*added) : Value();
    Values results{{}, given_.keys, given_.values};
    if (given_.past_keys || is_causal) {
      std::ranges::copy(attend_with_cache(mask, is_causal), results.begin());
    } else {
      results[0] = builder_.op(
          "attention", {scaled_.queries, given_.keys.transposed({0, 1, 3, 2}), given_.values, mask},
          {{"scale", scaled_.scale}});
    }
    results[0] = merge_heads({builder_, results[0]}, given_.front);
    return results;
  }

  /// What the softmax takes.
  Term scores() const {
    const Term keys = given_.past_keys ? Term(builder_, given_.past_keys)
                                             .sliced(2, length_.count(0), past_length_)
                                             .joined({given_.keys}, 2)
                                       : given_.keys;
    const Term products =
        scaled_.queries.with("matmul", keys.transposed({0, 1, 3, 2})) * scaled_.scale;
    const std::optional<Term> added = bias(node_.flag("unidirectional"));
    return added ? products + added->sliced(3, length_.count(0), length_) : products;
  }

 private:
  Term count_past() const {
    require(!given_.past_keys == !given_.past_values && (given_.past_keys || !given_.past_length),
            "the past keys and values must be given together, and their length needs both");
    if (given_.past_length) {
      return Term(builder_, given_.past_length).as_count();
    }
    require(!given_.past_keys || given_.past_keys.rank() == 4,
            "the past keys must be [batch, heads, tokens, size]");
    return given_.past_keys ? Term(builder_, given_.past_keys).extent(2) : given_.front.count(0);
  }

  Term batch() const { return given_.front.sliced(0, 0, 1); }

  Values attend_with_cache(Value mask, bool is_causal) const {
    Values operands{scaled_.queries,  given_.keys,       given_.values, mask,
                    given_.past_keys, given_.past_values};
    if (given_.past_length) {
      operands.insert(operands.end(), {past_length_.with("expand", batch()), length_});
    }
    return builder_.node({"cached_attention",
                          operands,
                          {{"scale", scaled_.scale},
                           {"causal", is_causal},
                           {"short_mask", static_cast<bool>(given_.past_length)}},
                          given_.past_keys ? 3U : 1U});
  }

  /// A list has each sequence's end and, if it is twice as long as the batch, then each one's
  /// start.
  Term between_bounds(const Term& list) const {
    const int64_t size = list.shape()[0];
    const int64_t sequences = given_.queries.shape()[0];
    require(!is_known(size) || !is_known(sequences) || size == sequences || size == 2 * sequences ||
                size == 3 * sequences + 2,
            "a mask of rank 1 must have one or two entries for each of the ", sequences,
            " sequences, but is ", list.type());
    const Term bounds = list.as(HXR_I64);
    const Term count = batch();
    const Term has_starts = list.extent(0).with("equal", count * 2).as(HXR_I64);
    const auto part = [&](const Term& first) {
      return bounds.sliced(0, first, first + count).reshaped({count, count.list({1, 1, 1})});
    };
    const Term keys = length_.apply("iota");
    const Term starts = part(count * has_starts) * has_starts;
    return starts.with("less_equal", keys).with("and", keys.with("less", part(count.count(0))));
  }

  /// Returns which keys the mask lets through, at rank 4.
  Term unmasked() const {
    const Term mask(builder_, given_.mask);
    require(!is_float(mask.dtype()) && mask.dtype() != HXR_BOOL && mask.rank() > 0,
            "the mask must be a tensor of integers, but is ", mask.type());
    supported_if(mask.rank() <= 3, "a mask of rank ", mask.rank(), " is not implemented");
    if (mask.rank() == 1) {
      return between_bounds(mask);
    }
    return mask.number(0).with("less", mask).unsqueezed(mask.rank() == 2 ? Shape{1, 2} : Shape{1});
  }

  /// A single query sees every key, however many are new.
  Term not_in_future() const {
    const Term count = given_.front.sliced(0, 1, 2);
    const Term places = count.apply("iota").unsqueezed({0, 1, 3}) + past_length_;
    return length_.apply("iota").with("less_equal", places).with("or", count.with("equal", 1));
  }

  std::optional<Term> bias(bool hides_future) const {
    const Term zero = given_.queries.number(0);
    std::optional<Term> sum;
    const auto add = [&](const Term& one) { sum = sum ? *sum + one : one; };
    if (given_.mask) {
      const double lowest = zero.dtype() == HXR_F16 ? -65504 : -INFINITY;
      const double filter = std::max(node_.real("mask_filter_value", -10000), lowest);
      add(unmasked().select(zero, zero.number(filter)));
    }
    if (given_.bias) {
      require(given_.bias.rank() == 4, "input 'attention_bias' must have rank 4, but is ",
              given_.bias.type());
      add({builder_, given_.bias});
    }
    if (hides_future) {
      add(not_in_future().select(zero, zero.number(-INFINITY)));
    }
    if (sum) {
      require_broadcasts_to(sum->shape().first(3), given_.queries.shape().first(3));
    }
    return sum;
  }

  Node node_;
  Builder builder_;
  AttentionOperands given_;
  ScaledQueries scaled_;
  Term past_length_;
  Term length_;
};

/// Cuts the projection into Q, K and V, each split into its heads.
std::array<Term, 3> split_projection(Node node, const Term& all, const Term& front) {
  const int64_t heads = positive_attribute(node, "num_heads");
  const Shape sizes = node.ints("qkv_hidden_sizes", {});
  if (sizes.empty()) {
    const Term each = split_heads(all, front, 3 * heads);
    return {each.sliced(1, 0, heads), each.sliced(1, heads, 2 * heads),
            each.sliced(1, 2 * heads, 3 * heads)};
  }
  const auto is_size = [](int64_t size) { return size > 0 && size <= INT32_MAX; };
  require(sizes.size() == 3 && std::ranges::all_of(sizes, is_size) && sizes[0] == sizes[1] &&
              may_equal(2 * sizes[0] + sizes[2], all.shape()[2]),
          "attribute 'qkv_hidden_sizes' must be three sizes that add up to the ", all.shape()[2],
          " columns of the weights, with the first two equal, but is ", sizes);
  const auto part = [&](int64_t index) {
    return split_heads(all.sliced(2, index * sizes[0], index * sizes[0] + sizes[index]), front,
                       heads);
  };
  return {part(0), part(1), part(2)};
}

struct SelfAttentionInputs {
  Term projection;  ///< [batch, tokens, the channels of Q, K and V].
  Value mask;
  Value past;  ///< [2, batch, heads, tokens, size].
  Value bias;
};

Values attend_to_self(Node node, Builder builder, const SelfAttentionInputs& given) {
  for (const char* name : {"do_rotary", "past_present_share_buffer"}) {
    supported_if(!node.flag(name), "attribute '", name, "' is not implemented");
  }
  const Term front = token_extents(builder, given.projection);
  const auto [queries, keys, values] = split_projection(node, given.projection, front);
  AttentionOperands operands{queries, keys,       values,    front, front.sliced(0, 1, 2),
                             true,    given.mask, given.bias};
  if (given.past) {
    require_shape(given.past, "past", {2, HXR_UNKNOWN, HXR_UNKNOWN, HXR_UNKNOWN, HXR_UNKNOWN});
    operands.past_keys = Term(builder, given.past).picked(0, 0);
    operands.past_values = Term(builder, given.past).picked(0, 1);
  }
  const Values results = MaskedAttention(node, builder, operands).results();
  if (!is_wanted(node, 1)) {
    return {results[0]};
  }
  // A backend may decline a `cached_attention` whose present is read by another node.
  const Term added = keys.unsqueezed({0}).joined({values.unsqueezed({0})});
  return {results[0], given.past ? Term(builder, given.past).joined({added}, 3) : added};
}

Values lower_attention(Node node, Builder builder) {
  const Term product = input_of_rank(node, builder, 0, "input", 3)
                           .with("matmul", input_of_rank(node, builder, 1, "weights", 2));
  return attend_to_self(node, builder,
                        {plus_bias(product, node, 2), node.input(3), node.input(4), node.input(5)});
}

Values lower_quantized_attention(Node node, Builder builder) {
  const Term x = dequantized(builder, input_of_rank(node, builder, 0, "input", 3),
                             Term(builder, node.input(3)).as_scalar(), node.input(6));
  const Term weights = dequantized(builder, input_of_rank(node, builder, 1, "weight", 2),
                                   node.input(4), node.input(7));
  return attend_to_self(
      node, builder, {plus_bias(x.with("matmul", weights), node, 2), node.input(5), node.input(8)});
}

/// Reads MultiHeadAttention's Q, K and V, in any of their layouts.
class MultiHeadInputs {
 public:
  MultiHeadInputs(Node node, Builder builder)
      : node_(node), builder_(builder), heads_(positive_attribute(node, "num_heads")) {}

  AttentionOperands operands() const {
    if (node_.input(0).rank() == 5) {
      const Term front = Term(builder_, node_.input(0)).extents(0, 2);
      return {packed(0, 3, 0), packed(0, 3, 1),       packed(0, 3, 2),
              front,           front.sliced(0, 1, 2), true};
    }
    const Term query = input_of_rank(node_, builder_, 0, "query", 3);
    const Term front = token_extents(builder_, query);
    const Term queries = split_heads(biased(query, query.count(0)), front, heads_);
    require(static_cast<bool>(node_.input(1)), "input 'key' is needed unless 'query' has rank 5");
    const Term key(builder_, node_.input(1));
    if (key.rank() == 5) {
      return {queries, packed(1, 2, 0), packed(1, 2, 1), front, key.extent(1), false};
    }
    require(key.rank() == 3 || key.rank() == 4, "input 'key' must have rank 3, 4 or 5, but is ",
            key.type());
    const Term value = input_of_rank(node_, builder_, 2, "value", key.rank());
    if (key.rank() == 4) {  // They are the present of an earlier run, and so hold their biases.
      return {queries, key, value, front, key.extent(2), false};
    }
    const Term key_front = token_extents(builder_, value);
    const Term width = query.extent(2);
    return {queries,
            split_heads(biased(key, width), key_front, heads_),
            split_heads(biased(value, width * 2), key_front, heads_),
            front,
            key_front.sliced(0, 1, 2),
            have_same_tokens(query, value)};
  }

 private:
  /// The input is [batch, tokens, heads, `parts`, size].
  Term packed(size_t input, int64_t parts, int64_t part) const {
    supported_if(!node_.input(3), "a bias for packed inputs is not implemented");
    require_shape(node_.input(input), input == 0 ? "query" : "key",
                  {HXR_UNKNOWN, HXR_UNKNOWN, heads_, parts, HXR_UNKNOWN});
    return Term(builder_, node_.input(input)).picked(3, part).transposed({0, 2, 1, 3});
  }

  /// The one bias holds those of Q, K and V in turn.
  Term biased(const Term& x, const Term& first) const {
    if (!node_.input(3)) {
      return x;
    }
    const Term own =
        input_of_rank(node_, builder_, 3, "bias", 1).sliced(0, first, first + x.extent(2));
    return x + own.reshaped({x.extent(2)});
  }

  Node node_;
  Builder builder_;
  int64_t heads_;
};

Values lower_multi_head_attention(Node node, Builder builder) {
  supported_if(!node.input(9), "input 'cache_indirection', for beam search, is not implemented");
  AttentionOperands operands = MultiHeadInputs(node, builder).operands();
  operands.mask = node.input(4);
  operands.bias = node.input(5);
  operands.past_keys = node.input(6);
  operands.past_values = node.input(7);
  operands.past_length = node.input(8);
  const MaskedAttention attention(node, builder, operands);
  Values results = attention.results();
  if (is_wanted(node, 3)) {
    results.push_back(attention.scores());
  }
  return results;
}

}  // namespace

Ops attention_ops() {
  return {
      {.name = "Attention",
       .inputs = {2, 7},
       .outputs = {1, 2},
       .attributes = "do_rotary mask_filter_value num_heads past_present_share_buffer "
                     "qkv_hidden_sizes rotary_embedding_dim scale unidirectional",
       .lower = lower_attention},
      {.name = "QAttention",
       .inputs = {5, 9},
       .outputs = {1, 2},
       .attributes =
           "do_rotary mask_filter_value num_heads past_present_share_buffer scale unidirectional",
       .lower = lower_quantized_attention},
      {.name = "MultiHeadAttention",
       .inputs = {1, 10},
       .outputs = {1, 4},
       .attributes = "mask_filter_value num_heads scale unidirectional",
       .lower = lower_multi_head_attention},
  };
}

}  // namespace hexrun::microsoft
