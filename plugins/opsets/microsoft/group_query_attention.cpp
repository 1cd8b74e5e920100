// GroupQueryAttention: a decoder's attention, with rotary positions and a KV cache.
//
// After a step, sequence b has seqlens_k[b] + 1 tokens, so its new tokens start at that number less
// their count. A first prompt may be padded at its end, and starts at 0.
#include <cmath>

#include "heads.hpp"
#include "token_extents.hpp"
#include "windowed_cache.hpp"

namespace hexrun::microsoft {
namespace {

class GroupQueryAttention {
 public:
  GroupQueryAttention(Node node, Builder builder)
      : node_(node),
        builder_(builder),
        heads_(positive_attribute(node, "num_heads")),
        kv_heads_(positive_attribute(node, "kv_num_heads")),
        front_(token_extents(builder,
                             is_packed() ? input(kQuery, "query", 3) : input(kValue, "value", 3))),
        tokens_(front_.sliced(0, 1, 2)),
        total_(integers(kTotalLength, "total_sequence_length").as_count()),
        after_(integers(kLastPositions, "seqlens_k").flat() + 1),
        before_(node.input(kQueryLengths) ? after_ - integers(kQueryLengths, "query_seqlens").flat()
                                          : (after_ - tokens_).with("max", 0)),
        windowed_(windowed_cache()),
        length_(windowed_ ? windowed_->capacity() + tokens_ : total_),
        starts_(windowed_ ? before_ - windowed_->dropped(before_) : before_) {}

  Values lower() const {
    supported_if(node_.string("k_quant_type", "NONE") == "NONE" &&
                     node_.string("v_quant_type", "NONE") == "NONE",
                 "a quantised KV cache is not implemented");
    const auto [queries, keys, values] = projections();
    const ScaledQueries scaled(node_, normalized(queries, kQueryNorm, "q_norm_epsilon"));
    const Term new_keys = normalized(keys, kKeyNorm, "k_norm_epsilon");
    const Tables tables = rotary_tables();
    Values results =
        builder_.node({"cached_attention",
                       {scaled.queries, new_keys, values, node_.input(kBias), node_.input(kPastKey),
                        node_.input(kPastValue), starts_, length_, tables.cosines, tables.sines},
                       {{"scale", scaled.scale},
                        {"softcap", softcap()},
                        {"causal", is_causal()},
                        {"window", window()},
                        {"short_mask", true},
                        {"interleaved", is_interleaved()}},
                       3});
    if (has_sink() || is_wanted(node_, 3)) {
      const Term rows = length_.apply("iota").unsqueezed({0});
      const Values stages = attend_in_steps(turned(scaled.queries, tables), scaled.scale,
                                            present_rows(kPastKey, turned(new_keys, tables), rows),
                                            present_rows(kPastValue, values, rows));
      results = {stages[0], results[1], results[2], stages[1]};
    }
    if (windowed_) {
      const Term rows = windowed_->kept_rows(before_, after_);
      results[1] = present_rows(kPastKey, turned(new_keys, tables), rows);
      results[2] = present_rows(kPastValue, values, rows);
    }
    results[0] = merge_heads({builder_, results[0]}, front_);
    return results;
  }

 private:
  enum Input : uint8_t {
    kQuery,
    kKey,
    kValue,
    kPastKey,
    kPastValue,
    kLastPositions,
    kTotalLength,
    kCosines,
    kSines,
    kPositions,
    kBias,
    kSinks,
    kKeyScale,
    kValueScale,
    kQueryNorm,
    kKeyNorm,
    kQueryLengths,
  };

  struct Tables {
    Value cosines;
    Value sines;
  };

  Term input(Input index, std::string_view name, int64_t rank) const {
    return input_of_rank(node_, builder_, index, name, rank);
  }

  Term integers(Input index, std::string_view name) const {
    const Value given = node_.input(index);
    require(given && (given.dtype() == HXR_I32 || given.dtype() == HXR_I64), "input '", name,
            "' must be given, and be i32 or i64");
    return Term(builder_, given).as(HXR_I64);
  }

  bool is_packed() const { return !node_.input(kKey) && !node_.input(kValue); }
  bool is_causal() const { return node_.flag("causal", true); }
  bool is_interleaved() const { return node_.flag("rotary_interleaved"); }
  bool has_sink() const { return node_.input(kSinks) || node_.integer("smooth_softmax", 0) == 1; }
  double softcap() const { return std::max(node_.real("softcap", 0), 0.0); }

  int64_t window() const {
    const int64_t size = node_.integer("local_window_size", -1);
    require(size == -1 || (size > 0 && is_causal()),
            "attribute 'local_window_size' must be -1, or positive with 'causal', but is ", size);
    return std::clamp<int64_t>(size, 0, kMaxElements);
  }

  std::optional<WindowedCache> windowed_cache() const {
    if (!node_.flag("sliding_window_cache")) {
      return std::nullopt;
    }
    require(window() > 0, "attribute 'sliding_window_cache' needs a 'local_window_size'");
    supported_if(
        !node_.input(kBias) && !is_wanted(node_, 3),
        "a cache of the window's size is not implemented with 'attention_bias' or 'qk_output'");
    return WindowedCache(input(kPastKey, "past_key", 4), window());
  }

  std::array<Term, 3> projections() const {
    const Term query = input(kQuery, "query", 3);
    if (!is_packed()) {
      return {split_heads(query, front_, heads_),
              split_heads(input(kKey, "key", 3), front_, kv_heads_),
              split_heads(input(kValue, "value", 3), front_, kv_heads_)};
    }
    const Term all = split_heads(query, front_, heads_ + 2 * kv_heads_);
    return {all.sliced(1, 0, heads_), all.sliced(1, heads_, heads_ + kv_heads_),
            all.sliced(1, heads_ + kv_heads_, heads_ + 2 * kv_heads_)};
  }

  /// RMS norm of each head, if the node has a weight for it.
  Term normalized(const Term& x, Input weight, std::string_view own_epsilon) const {
    if (!node_.input(weight)) {
      return x;
    }
    require_shape(node_.input(weight), weight == kQueryNorm ? "q_norm_weight" : "k_norm_weight",
                  {x.shape()[3]});
    const double epsilon = node_.real(own_epsilon, node_.real("qk_norm_epsilon", 1e-6F));
    return x.apply("layer_norm", {{"axes", 3}, {"epsilon", epsilon}, {"keep_mean", true}}) *
           node_.input(weight);
  }

  /// Of `position_ids`, a first prompt uses only the first, and counts on from it.
  Term positions() const {
    const Term steps = tokens_.apply("iota");
    if (!node_.input(kPositions)) {
      return before_.unsqueezed({1}) + steps;
    }
    const Term given =
        input(kPositions, "position_ids", 2).as(HXR_I64).sliced(1, tokens_.count(0), tokens_);
    if (node_.input(kQueryLengths)) {
      return given;
    }
    return tokens_.with("equal", total_).select(given.flat().sliced(0, 0, 1) + steps, given);
  }

  Tables rotary_tables() const {
    if (!node_.flag("do_rotary")) {
      return {};
    }
    const Term rows = positions();
    return {rotary_rows(input(kCosines, "cos_cache", 2), rows, is_interleaved()),
            rotary_rows(input(kSines, "sin_cache", 2), rows, is_interleaved())};
  }

  Term turned(const Term& x, const Tables& tables) const {
    return tables.cosines ? Term(builder_, builder_.op("rotary", {x, tables.cosines, tables.sines},
                                                       {{"interleaved", is_interleaved()}}))
                          : x;
  }

  /// Gathers some rows[batch or 1, count] of the present from the past and the new tokens. They do
  /// not come from `cached_attention`, which a backend may decline if a node reads its present.
  Term present_rows(Input past, const Term& added, const Term& rows) const {
    const Term earlier(builder_, node_.input(past));
    const Term all = earlier ? earlier.joined({added.as(earlier.dtype())}, 2) : added;
    const Term starts = starts_.unsqueezed({1});
    const Term later = (rows - starts).with("min", tokens_ - 1) + (all.extent(2) - tokens_);
    const Term places = rows.with("less", starts).select(rows, later).unsqueezed({1});
    const Term heads = all.volume(0, 2).apply("iota").reshaped({all.extents(0, 2), all.count(1)});
    return all.apply("flatten", {{"axis", 3}}).gathered(0, heads * all.extent(2) + places);
  }

  /// Which keys each query sees: [batch, 1, queries, keys].
  Term visible() const {
    const Term keys = length_.apply("iota");
    const Term starts = starts_.unsqueezed({1, 2, 3});
    const Term behind = starts + tokens_.apply("iota").unsqueezed({1}) - keys;
    const Term seen = is_causal() ? behind.number(0).with("less_equal", behind)
                                  : keys.with("less", starts + tokens_);
    return window() > 0 ? seen.with("and", behind.with("less", keys.count(window()))) : seen;
  }

  /// Returns the output and the scores, for what `cached_attention` lacks: the scores as an output,
  /// and a sink, which is one more score in each softmax that has no value.
  Values attend_in_steps(const Term& queries, double scale, const Term& keys,
                         const Term& values) const {
    const auto for_each_head = [&](const Term& x) {
      return x.as(queries.dtype())
          .gathered(1, queries.positions(1) / queries.count(heads_ / kv_heads_));
    };
    Term scores = queries.with("matmul", for_each_head(keys).transposed({0, 1, 3, 2})) * scale;
    if (softcap() != 0) {
      scores = (scores / softcap()).apply("tanh") * softcap();
    }
    if (node_.input(kBias)) {
      scores = scores + Term(builder_, node_.input(kBias)).sliced(3, length_.count(0), length_);
    }
    const Term seen = visible();
    Term weights = seen.select(scores, scores.number(-INFINITY));
    if (has_sink()) {
      const Term sinks =
          node_.input(kSinks) ? input(kSinks, "head_sink", 1).unsqueezed({1, 2}) : scores.number(0);
      const Term shape = scores.extents(0, 3).joined({scores.count(1)});
      weights = weights.joined({sinks.with("expand", shape)}, 3);
    }
    weights = weights.apply("softmax", {{"axis", 3}}).sliced(3, length_.count(0), length_);
    const int64_t wanted = node_.integer("qk_output", 0);
    require(!is_wanted(node_, 3) || wanted == 1 || wanted == 2,
            "with a fourth output, attribute 'qk_output' must be 1 or 2, but is ", wanted);
    return {weights.with("matmul", for_each_head(values)),
            wanted == 1 ? seen.select(scores, scores.number(0)) : weights};
  }

  Node node_;
  Builder builder_;
  int64_t heads_;
  int64_t kv_heads_;
  Term front_;  ///< The batch and the number of new tokens.
  Term tokens_;
  Term total_;
  Term after_;  ///< The length of each sequence after the step, and before it.
  Term before_;
  std::optional<WindowedCache> windowed_;
  Term length_;  ///< These two are what `cached_attention` takes, in rows of the cache.
  Term starts_;
};

}  // namespace

Ops group_query_attention_ops() {
  return {{.name = "GroupQueryAttention",
           .inputs = {1, 17},
           .outputs = {1, 4},
           .attributes = "causal do_rotary k_norm_epsilon k_quant_type kv_cache_bit_width "
                         "kv_num_heads local_window_size num_heads q_norm_epsilon qk_norm_epsilon "
                         "qk_output rotary_interleaved scale sliding_window_cache smooth_softmax "
                         "softcap v_quant_type",
           .lower = [](Node node, Builder builder) {
             return GroupQueryAttention(node, builder).lower();
           }}};
}

}  // namespace hexrun::microsoft
