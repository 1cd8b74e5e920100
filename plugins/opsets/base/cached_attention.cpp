// The composite `cached_attention`: a decoder's attention, with its KV cache.
//
//   K = [past keys, rotary(new keys)]          V = [past values, new values]
//   y = softmax(softcap(scale × rotary(Q) Kᵀ) + bias) V
//
// The bias is the mask, and -∞ wherever the causal rule or the sliding window hides a key.
// Neighbouring query heads share a head of K and V: grouped-query attention (Ainslie and others,
// 2023). `base::CachedAttention` describes each operand.
#include <cmath>

#include "checks.hpp"

namespace hexrun::base {
namespace {

constexpr int64_t kBatch = 0;
constexpr int64_t kHeads = 1;
constexpr int64_t kTokens = 2;
constexpr int64_t kSize = 3;

int64_t sum_of(int64_t a, int64_t b) { return is_known(a) && is_known(b) ? a + b : HXR_UNKNOWN; }

/// The types of the queries and of the new keys, once they are turned, and of the new values.
Types new_tokens(const CachedAttention& op, Inputs inputs) {
  const TensorView queries = inputs[op.queries()];
  const TensorView keys = inputs[op.keys()];
  const TensorView values = inputs[op.values()];
  require_kind(queries, Kind::kFloat);
  for (const TensorView& one : {queries, keys, values}) {
    require_same_dtype(queries, one);
    require(one.rank == 4, "Q, K and V must be [batch, heads, tokens, size], but one is ", one);
  }
  require(may_equal(queries.dims[kSize], keys.dims[kSize]), "the heads of Q, ", queries,
          ", and of K, ", keys, ", must have one size");
  require(inputs.has(op.cosines()) == inputs.has(op.sines()),
          "the cosines and the sines must be given together");
  if (!inputs.has(op.cosines())) {
    return {queries, keys, values};
  }
  const TensorView cosines = inputs[op.cosines()];
  const TensorView sines = inputs[op.sines()];
  Types types{turned_type(queries, cosines, sines), turned_type(keys, cosines, sines), values};
  require(may_equal(cosines.dims[kHeads], 1), "the cosines must serve all heads alike, but are ",
          cosines);
  return types;
}

/// Checks the batch and the heads of K or V, and returns those that it gives the result.
Shape sequences_of(const CachedAttention& op, const TensorView& queries, const TensorView& one) {
  const int64_t heads = one.dims[kHeads];
  if (op.repeats() > 0) {
    require(heads != 0 && heads <= INT64_MAX / op.repeats(), "cannot repeat the heads of ", one);
    return {one.dims[kBatch], is_known(heads) ? heads * op.repeats() : HXR_UNKNOWN, 1};
  }
  const bool is_shared = one.dims[kBatch] == 1 && !op.has_cache();
  require(is_shared || may_equal(one.dims[kBatch], queries.dims[kBatch]), "Q is ", queries,
          ", but K or V is ", one, ", which has another batch");
  require(!is_known(heads) || !is_known(queries.dims[kHeads]) ||
              (heads > 0 && queries.dims[kHeads] % heads == 0),
          "the heads of Q, ", queries, ", must be a multiple of those of ", one);
  return {};
}

/// Returns the result's batch, heads and queries, but for what the mask adds.
Shape leading_extents(const CachedAttention& op, const TensorView& queries, const TensorView& keys,
                      const TensorView& values) {
  const Shape of_keys = sequences_of(op, queries, keys);
  const Shape of_values = sequences_of(op, queries, values);
  require(may_equal(keys.dims[kTokens], values.dims[kTokens]) &&
              (op.repeats() > 0 || may_equal(keys.dims[kHeads], values.dims[kHeads])),
          "K, ", keys, ", and V, ", values, ", must have the same heads and tokens");
  return broadcast(broadcast(queries.shape().first(3), of_keys), of_values);
}

/// An empty past may have any other extents, since a first step need not know them.
void check_past(const TensorView& past, const TensorView& added) {
  require(past.dtype == added.dtype || (is_16_bit_float(past.dtype) && added.dtype == HXR_F32),
          "cannot add ", added, " to a cache of ", past, ": the types differ");
  const auto agrees = [&](int64_t axis) { return may_equal(past.dims[axis], added.dims[axis]); };
  require(past.rank == 4 && (may_equal(past.dims[kTokens], 0) ||
                             (agrees(kBatch) && agrees(kHeads) && agrees(kSize))),
          "cannot add ", added, " to a cache of ", past, ": only their tokens may differ");
}

/// Returns the number of tokens in the present.
int64_t present_length(const CachedAttention& op, Inputs inputs, const Types& added) {
  const TensorView new_keys = added[1].view();
  require(inputs.has(op.past_keys()) == inputs.has(op.past_values()) &&
              inputs.has(op.starts()) == inputs.has(op.length()),
          "the past keys and values must be given together, and so must the starts and the length");
  require(op.has_cache() || !(inputs.has(op.past_keys()) || inputs.has(op.starts())),
          "a node with a past or with starts must have three outputs");
  int64_t past = 0;
  if (inputs.has(op.past_keys())) {
    const TensorView keys = inputs[op.past_keys()];
    const TensorView values = inputs[op.past_values()];
    check_past(keys, new_keys);
    check_past(values, inputs[op.values()]);
    require_same_dtype(keys, values);
    require(may_equal(keys.dims[kTokens], values.dims[kTokens]), "the past keys, ", keys,
            ", and the past values, ", values, ", must have the same tokens");
    past = keys.dims[kTokens];
  }
  if (!inputs.has(op.starts())) {
    return sum_of(past, new_keys.dims[kTokens]);
  }
  const TensorView starts = inputs[op.starts()];
  require(starts.dtype == HXR_I64 && may_match(starts.shape(), new_keys.shape().first(1)),
          "the starts must be an i64 for each sequence of ", new_keys, ", but are ", starts);
  const Shape length = inputs.extents(op.length());
  require(length.size() == 1, "the length must be a list of one, but is ", length);
  return is_known(past) && is_known(length[0]) ? std::max(past, length[0]) : HXR_UNKNOWN;
}

void check_mask(const CachedAttention& op, Inputs inputs, int64_t length) {
  const TensorView mask = inputs[op.mask()];
  const TensorView queries = inputs[op.queries()];
  require(mask.rank == 4 && (mask.dtype == HXR_BOOL || mask.dtype == queries.dtype),
          "the mask must have rank 4, and be bool or of the type of Q, but is ", mask);
  const int64_t width = mask.dims[3];
  const bool fits =
      width == 1 || ((width >= length || op.short_mask()) && (width <= length || !op.exact_mask()));
  require(fits || !is_known(width) || !is_known(length), "the mask is ", mask, ", but there are ",
          length, " keys");
}

Types infer_cached_attention(Node node, Inputs inputs) {
  const CachedAttention op(node);
  op.scale();  // These two throw if the attribute is missing or wrong.
  op.guard();
  require(node.num_outputs() != 2, "the node must have one output or three");
  require(op.window() >= 0, "the window must not be negative, but is ", op.window());
  const bool has_positions = inputs.has(op.starts()) || op.causal() || op.window() > 0;
  require(op.repeats() == 0 || (op.repeats() > 0 && !has_positions), "the repeats are ",
          op.repeats(),
          ", but must not be negative, and must be 0 with starts, causal or a window");
  Types types = new_tokens(op, inputs);
  Shape leading = leading_extents(op, types[0].view(), types[1].view(), types[2].view());
  const int64_t length = present_length(op, inputs, types);
  if (inputs.has(op.mask())) {
    check_mask(op, inputs, length);
    const TensorView mask = inputs[op.mask()];
    const Dims rows = mask.shape().first(3);
    if (op.repeats() > 0) {
      leading = broadcast(leading, rows);
    }
    require_broadcasts_to(rows, leading);
  }
  types[0].shape = leading;
  types[0].shape.push_back(types[2].shape[kSize]);
  for (Type& present : std::span(types).subspan(1)) {
    present.shape[kTokens] = length;
    present.dtype = inputs.has(op.past_keys()) ? inputs[op.past_keys()].dtype : present.dtype;
  }
  return types;
}

Cost cached_attention_cost(Node node, Inputs inputs, const TensorView& output) {
  const CachedAttention op(node);
  const uint64_t channels = inputs[op.queries()].dims[kSize] + output.dims[kSize];
  const uint64_t elements = count_elements(output.shape().first(3)) * channels;
  return {elements * present_length(op, inputs, new_tokens(op, inputs)),
          op.causal() ? "AttentionCausal" : "Attention"};
}

class Lowering {
 public:
  Lowering(Node node, Builder builder)
      : op_(node),
        builder_(builder),
        queries_(turned(op_.queries())),
        new_keys_(turned(op_.keys())),
        past_length_(op_.past_keys() ? term(op_.past_keys()).extent(kTokens) : queries_.count(0)),
        starts_(checked_starts().unsqueezed({1, 2, 3})),
        keys_(present(op_.past_keys(), new_keys_)),
        values_(present(op_.past_values(), term(op_.values()))) {}

  Values results() const { return {attend(), keys_, values_}; }

 private:
  Term term(Value value) const { return {builder_, value}; }

  Term turned(Value x) const {
    return term(op_.cosines()
                    ? builder_.op("rotary", {x, op_.cosines(), op_.sines()},
                                  {{"interleaved", op_.interleaved()}, {"broadcasts", true}})
                    : x);
  }

  Term length() const { return past_length_.with("max", op_.length()); }

  /// The gather gives each start as it is, and fails if the new tokens do not fit there.
  Term checked_starts() const {
    if (!op_.starts()) {
      return past_length_;
    }
    const Term last = past_length_.with("min", length() - new_keys_.extent(kTokens));
    const Value places = (last + 1).with("max", 0).apply("iota");
    return term(
        builder_.op("gather", {places, op_.starts()}, {{"axis", 0}, {"from_start_only", true}}));
  }

  Term present(Value past, const Term& added) const {
    const auto with_tokens = [&](const Term& count) {
      return Values{added.extents(0, kTokens), count, added.extent(kSize)};
    };
    const Term stored = added.as(past ? past.dtype() : added.dtype());
    if (!op_.starts()) {
      return past ? term(past).reshaped(with_tokens(past_length_)).joined({stored}, kTokens)
                  : stored;
    }
    // The source is the past, the new tokens and a row of zeros. Each place takes one of its rows.
    const Term count = added.extent(kTokens);
    const Term source =
        (past ? term(past).reshaped(with_tokens(past_length_)).joined({stored}, kTokens) : stored)
            .padded(kTokens, added.count(0), added.count(1));
    const Term places = length().apply("iota").unsqueezed({1});
    const Term later = (places - starts_).with("min", count) + past_length_;
    const Term rows = places.with("less", starts_).select(places, later);
    const Value shape = builder_.op("concat", with_tokens(length()), {{"axis", 0}});
    return source.with("gather_elements", rows.with("expand", shape), {{"axis", kTokens}});
  }

  /// Repeats each head of K or V for the query heads that share it.
  Term for_each_query_head(const Term& x) const {
    const int64_t heads = queries_.shape()[kHeads];
    const Term real = x.as(queries_.dtype());
    if (op_.repeats() == 1 ||
        (op_.repeats() == 0 && is_known(heads) && heads == x.shape()[kHeads])) {
      return real;
    }
    if (op_.repeats() > 1) {
      const Term group = x.count(op_.repeats());
      return real.gathered(kHeads, (x.extent(kHeads) * group).apply("iota") / group);
    }
    const Term group = queries_.extent(kHeads) / x.extent(kHeads);
    return real.gathered(kHeads, queries_.positions(kHeads) / group);
  }

  Term as_bias(const Term& mask) const {
    return mask.dtype() == HXR_BOOL ? mask.select(queries_.number(0), queries_.number(-INFINITY))
                                    : mask;
  }

  std::optional<Term> bias() const {
    std::optional<Term> sum;
    const auto add = [&](const Term& one) { sum = sum ? *sum + as_bias(one) : as_bias(one); };
    const Term length = keys_.extent(kTokens);
    if (op_.mask()) {
      const Term zero = length.count(0);
      const Term mask = term(op_.mask());
      const Term given = as_bias(op_.exact_mask() ? mask : mask.sliced(3, zero, length));
      add(op_.short_mask() ? given.padded(3, zero, length - given.extent(3), -INFINITY) : given);
    }
    const Term keys = keys_.positions(kTokens);
    const Term queries = queries_.positions(kTokens).unsqueezed({1}) + starts_;
    if (op_.starts()) {
      add(keys.with("less", starts_ + new_keys_.extent(kTokens)));
    }
    if (op_.causal()) {
      add(keys.with("less_equal", queries));
    }
    if (op_.window() > 0) {
      add((queries - keys).with("less", keys.count(op_.window())));
    }
    return sum;
  }

  Term attend() const {
    const Term keys = for_each_query_head(keys_).transposed({0, 1, 3, 2});
    const Term values = for_each_query_head(values_);
    const std::optional<Term> given = bias();
    std::optional<Term> is_blind;
    if (given && op_.guard() == SoftmaxGuard::kBlind) {
      is_blind = given->reduced("reduce_max", Shape{3}).with("equal", -INFINITY);
    }
    const auto zeroed = [&](const Term& x) {
      return is_blind ? is_blind->select(x.number(0), x) : x;
    };
    if (op_.softcap() == 0 && op_.guard() != SoftmaxGuard::kNan) {
      const Values operands{queries_, keys, values, given ? zeroed(*given) : Value()};
      return zeroed(term(builder_.op("attention", operands, {{"scale", op_.scale()}})));
    }
    Term scores = queries_.with("matmul", keys) * op_.scale();
    if (op_.softcap() != 0) {
      scores = (scores / op_.softcap()).apply("tanh") * op_.softcap();
    }
    Term weights = (given ? scores + *given : scores).apply("softmax", {{"axis", 3}});
    if (op_.guard() == SoftmaxGuard::kNan) {
      weights = weights.with("equal", weights).select(weights, weights.number(0));
    }
    return zeroed(weights).with("matmul", values);
  }

  CachedAttention op_;
  Builder builder_;
  Term queries_;
  Term new_keys_;
  Term past_length_;
  Term starts_;  ///< [batch or 1, 1, 1, 1].
  Term keys_;
  Term values_;
};

}  // namespace

Ops cached_attention_ops() {
  return {
      {.name = op_name(OpKind::kCachedAttention),
       .inputs = {3, 10},
       .outputs = {1, 3},
       .attributes = "scale softcap causal window short_mask exact_mask guard interleaved repeats",
       .flags = HXR_OP_HAS_MACS,
       .shape_inputs = input_mask(7),
       .infer = infer_cached_attention,
       .lower = [](Node node, Builder builder) { return Lowering(node, builder).results(); },
       .cost = cached_attention_cost,
       .growing_inputs = input_mask(3, 4, 5, 6, 7)}};
}

}  // namespace hexrun::base
