// Attention, RotaryEmbedding and TensorScatter, which updates a KV cache.
//
//   Attention = softmax(softcap(scale × Q Kᵀ) + bias) V
//
// The bias is the sum of the mask and of -∞ wherever the causal rule, a sliding window or a
// sequence's length hides a key. Grouped-query attention repeats each KV head for its query heads.
// The common case becomes one `cached_attention` node of `base`. Lengths for each sequence, a
// window to the right, an f64 softmax or a wanted QK output takes a longer form.
#include <cmath>

#include "common/onnx_dtype.hpp"
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

enum AttentionInput : uint8_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kLengths };

/// Lowers one Attention node. Inside this class, every tensor is [batch, heads, sequence, head
/// size].
class Attention {
 public:
  Attention(Node node, Builder builder)
      : node_(node),
        builder_(builder),
        queries_(by_head(kQuery, "q_num_heads")),
        new_keys_(by_head(kKey, "kv_num_heads")),
        new_values_(by_head(kValue, "kv_num_heads")),
        keys_(after_past(kPastKey, new_keys_)),
        values_(after_past(kPastValue, new_values_)) {
    require(!node.input(kPastKey) == !node.input(kPastValue),
            "past_key and past_value must be given together, but only ",
            node.input(kPastKey) ? "past_key" : "past_value", " is");
  }

  Values lower() const {
    Values results{{}, keys_, values_, {}};
    if (is_common()) {
      std::ranges::copy(attend_with_cache(), results.begin());
    } else {
      std::tie(results[0], results[3]) = attend();
    }
    if (node_.input(kQuery).rank() == 3) {
      results[0] = merged_heads({builder_, results[0]});
    }
    return results;
  }

 private:
  bool wants_scores() const { return node_.output(3) && node_.output(3).is_used(); }

  hxr_dtype softmax_dtype() const { return from_onnx_dtype(node_.integer("softmax_precision", 1)); }

  /// Returns how far a query sees to one side, or -1 if there is no limit.
  int64_t window(const char* side) const {
    const int64_t size = node_.integer(side, -1);
    require(size >= -1, "attribute '", side, "' must be -1 or more, but is ", size);
    return size;
  }

  bool is_common() const {
    const Value mask = node_.input(kMask);
    return !wants_scores() && softmax_dtype() != HXR_F64 && !node_.input(kLengths) &&
           (window("right_window_size") <= 0 || node_.flag("is_causal")) &&
           values_.dtype() == queries_.dtype() && (!mask || (mask.rank() > 0 && mask.rank() <= 4));
  }

  Values attend_with_cache() const {
    const auto [queries, scale] = scaled_queries();
    Value mask = node_.input(kMask);
    if (mask) {
      const Term given = Term(builder_, mask).unsqueezed(range_of_axes(0, 4 - mask.rank()));
      mask = mask.dtype() == HXR_BOOL ? given : given.as(queries.dtype());
    }
    const int64_t left = std::min(window("left_window_size"), kMaxElements);
    return builder_.node(
        {"cached_attention",
         {queries, new_keys_, new_values_, mask, node_.input(kPastKey), node_.input(kPastValue)},
         {{"scale", scale},
          {"softcap", node_.real("softcap", 0)},
          {"causal", node_.flag("is_causal") || window("right_window_size") == 0},
          {"window", left + 1},
          {"short_mask", node_.version() >= 24},
          {"guard", "blind"sv}},
         node_.input(kPastKey) ? 3U : 1U});
  }

  Term by_head(AttentionInput operand, const char* heads) const {
    const Term x(builder_, node_.input(operand));
    require(x.rank() == 3 || x.rank() == 4, "Q, K and V must have rank 3 or 4, but one is ",
            x.type());
    return x.rank() == 4 ? x : split_heads(x, node_.integer(heads)).transposed({0, 2, 1, 3});
  }

  static Term merged_heads(const Term& y) {
    return y.transposed({0, 2, 1, 3})
        .reshaped({y.extent(0), y.extent(2), y.extent(1) * y.extent(3)});
  }

  Term after_past(AttentionInput past, const Term& x) const {
    return node_.input(past) ? Term(builder_, node_.input(past)).joined({x}, 2) : x;
  }

  /// Repeats each KV head for the neighbouring query heads that share it.
  Term for_each_query_head(const Term& x) const {
    const int64_t heads = queries_.shape()[1];
    if (is_known(heads) && heads == x.shape()[1]) {
      return x;
    }
    return x.gathered(1, queries_.positions(1) / (queries_.extent(1) / x.extent(1)));
  }

  /// Returns which keys each query may see, by position alone, or nothing if it may see all.
  std::optional<Term> visible() const {
    std::optional<Term> all;
    const auto add = [&](const Term& one) { all = all ? all->with("and", one) : one; };
    const Term keys = keys_.positions(2);
    Term queries = queries_.positions(2).unsqueezed({1});
    if (node_.input(kPastKey)) {
      queries = queries + Term(builder_, node_.input(kPastKey)).extent(2);
    }
    if (node_.input(kLengths)) {
      const Term lengths = Term(builder_, node_.input(kLengths)).flat().unsqueezed({1, 2, 3});
      add(keys.with("less", lengths));
      queries = node_.input(kPastKey) ? queries : queries + lengths - queries_.extent(2);
    }
    const int64_t left = window("left_window_size");
    const int64_t right = window("right_window_size");
    if (node_.flag("is_causal") || right >= 0) {
      add((keys - queries).with("less_equal", keys.count(node_.flag("is_causal") ? 0 : right)));
    }
    if (left >= 0) {
      add((queries - keys).with("less_equal", keys.count(left)));
    }
    return all;
  }

  std::optional<Term> bias() const {
    const auto as_bias = [&](const Term& mask) {
      return mask.dtype() == HXR_BOOL ? mask.select(queries_.number(0), queries_.number(-INFINITY))
                                      : mask.as(queries_.dtype());
    };
    std::optional<Term> sum;
    if (node_.input(kMask)) {
      sum = as_bias({builder_, node_.input(kMask)});
      const int64_t last = sum->rank() - 1;
      if (node_.version() >= 24 && last >= 0) {
        const Term missing = (keys_.extent(2) - sum->extent(last)).with("max", 0);
        sum = sum->padded(last, missing.count(0), missing, -INFINITY);
      }
    }
    if (const std::optional<Term> seen = visible()) {
      sum = sum ? *sum + as_bias(*seen) : as_bias(*seen);
    }
    return sum;
  }

  /// Returns the output and, if the model wants it, the intermediate tensor that
  /// `qk_matmul_output_mode` names. A query that sees no key gives zeros.
  std::pair<Term, Value> attend() const {
    const Term keys = for_each_query_head(keys_).transposed({0, 1, 3, 2});
    const Term values = for_each_query_head(values_).as(queries_.dtype());
    const auto [queries, scale] = scaled_queries();
    const std::optional<Term> given = bias();
    const bool may_be_blind =
        node_.input(kMask) || node_.input(kLengths) || node_.integer("left_window_size", -1) >= 0;
    const std::optional<Term> is_blind =
        may_be_blind && given->rank() > 0
            ? std::optional(
                  given->reduced("reduce_max", Shape{given->rank() - 1}).with("equal", -INFINITY))
            : std::nullopt;
    const auto zeroed = [&](const Term& x) {
      return is_blind ? is_blind->select(x.number(0), x) : x;
    };

    const double cap = node_.real("softcap", 0);
    const hxr_dtype precise = softmax_dtype();
    if (cap == 0 && !wants_scores() && precise != HXR_F64) {
      const Values operands{queries, keys, values, given ? zeroed(*given) : Value()};
      return {zeroed({builder_, builder_.op("attention", operands, {{"scale", scale}})}), {}};
    }
    std::vector<Term> stages{queries.with("matmul", keys) * scale};
    stages.push_back(cap != 0 ? (stages[0] / cap).apply("tanh") * cap : stages[0]);
    stages.push_back(given ? stages[1] + *given : stages[1]);
    const Term scores = stages[2].as(precise == HXR_F64 ? precise : queries.dtype());
    stages.push_back(zeroed(softmax(scores, 3).as(queries.dtype())));
    const int64_t mode = node_.integer("qk_matmul_output_mode", 0);
    require(mode >= 0 && mode < std::ssize(stages),
            "attribute 'qk_matmul_output_mode' must be from 0 to 3, but is ", mode);
    return {stages[3].with("matmul", values), stages[mode]};
  }

  /// Returns the queries, and the scale that must still be applied to their scores.
  std::pair<Term, double> scaled_queries() const {
    const int64_t width = queries_.shape()[3];
    if (node_.has("scale") || is_known(width)) {
      return {queries_, node_.real("scale", 1 / std::sqrt(std::max<double>(width, 1)))};
    }
    return {queries_ / queries_.extent(3).as(HXR_F32).apply("sqrt").as(queries_.dtype()), 1};
  }

  Node node_;
  Builder builder_;
  Term queries_;
  Term new_keys_;
  Term new_values_;
  Term keys_;
  Term values_;
};

/// ONNX's tables have an entry for each pair of channels, and `rotary`'s have one for each channel.
Values lower_rotary(Node node, Builder builder) {
  const Term given(builder, node.input(0));
  require(given.rank() == 3 || given.rank() == 4, "the input must have rank 3 or 4, but is ",
          given.type());
  const Shape heads_first{0, 2, 1, 3};
  const Term x = given.rank() == 4
                     ? given
                     : split_heads(given, node.integer("num_heads")).transposed(heads_first);
  const int64_t rotated = node.integer("rotary_embedding_dim", 0);
  require(rotated >= 0 && rotated % 2 == 0,
          "attribute 'rotary_embedding_dim' must be even and not negative, but is ", rotated);
  const Term half = (rotated > 0 ? x.count(rotated) : x.extent(3)) / 2;
  const auto table = [&](size_t index) {
    const Term cache(builder, node.input(index));
    const Term rows = node.input(3) ? cache.gathered(0, node.input(3)) : cache;
    require(
        rows.rank() == 3,
        "the cos and sin caches must have rank 2 with position_ids, or rank 3 without, but one is ",
        cache.type());
    return base::rotary_table(rows.sliced(2, x.count(0), half), node.flag("interleaved"));
  };
  const Term turned(builder, builder.op("rotary", {x, table(1), table(2)},
                                        {{"interleaved", node.flag("interleaved")}}));
  return {given.rank() == 4 ? turned
                            : turned.transposed(heads_first).reshaped({given.apply("shape")})};
}

Values lower_tensor_scatter(Node node, Builder builder) {
  const Term cache(builder, node.input(0));
  const Term update(builder, node.input(1));
  const int64_t axis = axis_of(node, -2);
  const bool is_circular = choice_of(node, "mode", {"linear", "circular"}) == "circular";
  require(axis > 0 && update.rank() == cache.rank(), "the update must have the rank of the cache ",
          cache.type(), " and the axis must not be the batch's, but the update is ", update.type(),
          " and the axis is ", axis);
  Term places = update.positions(axis).unsqueezed(range_of_axes(1, cache.rank() - axis));
  if (node.input(2)) {
    places =
        places + Term(builder, node.input(2)).flat().unsqueezed(range_of_axes(1, cache.rank()));
  }
  places = is_circular ? places.with("mod", cache.extent(axis)) : places;
  return {builder.op("scatter_elements",
                     {cache, places.with("expand", update.apply("shape")), update},
                     {{"axis", axis}, {"reduction", "none"sv}})};
}

}  // namespace

Term split_heads(const Term& x, int64_t heads) {
  require(x.rank() == 3 && heads > 0, "cannot split ", x.type(), " into ", heads,
          " heads: the tensor must have rank 3, and the number of heads must be positive");
  return x.reshaped({x.extents(0, 2), x.count(heads), x.extent(2) / x.count(heads)});
}

Ops attention_ops() {
  return {
      {.name = "Attention",
       .since = 23,
       .inputs = {3, 7},
       .outputs = {1, 4},
       .attributes = "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap "
                     "softmax_precision left_window_size right_window_size",
       .lower = [](Node node, Builder builder) { return Attention(node, builder).lower(); }},
      {.name = "RotaryEmbedding",
       .since = 23,
       .inputs = {3, 4},
       .attributes = "interleaved num_heads rotary_embedding_dim",
       .lower = lower_rotary},
      {.name = "TensorScatter",
       .since = 24,
       .inputs = {2, 3},
       .attributes = "axis mode",
       .lower = lower_tensor_scatter},
  };
}

}  // namespace hexrun::onnx
