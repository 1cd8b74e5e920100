// Gathers what exporters write for a decoder's attention into one `cached_attention`. PyTorch's
// form of it is, for each of K and V,
//
//   present = concat(past, rotary(new))              an output of the model
//   heads   = reshape(expand(unsqueeze(present)))    each head, once for each query head
//   weights = softmax(scale × Q Kᵀ + where(mask[..., :keys], 0, -∞))
//   y       = where(is_nan(weights), 0, weights) V
//
// Each part is optional, and they are taken in from the outside. A rewrite replaces only its own
// node, so the concatenation goes in two steps: the attention first makes the present as well, and
// then the concatenation gives way to that.
#include <cmath>

#include "rewrites/extents.hpp"
#include "rewrites/rules.hpp"

namespace hexrun::base {
namespace {

constexpr int64_t kRank = 4;
constexpr int64_t kTokenAxis = 2;
const Shape kSwapLastTwo{0, 1, 3, 2};

struct SliceBounds {
  Value x;
  int64_t start;
  std::optional<double> end;  ///< Nothing if only a run gives it.
};

/// Matches a slice of the last of four axes, with a step of 1.
std::optional<SliceBounds> slice_of_channels(Value value) {
  const std::optional<Slice> slice = as<Slice>(value.producer());
  if (!slice || slice->update() || value.rank() != kRank ||
      !std::ranges::equal(slice->axes(), Shape{kRank - 1}) || slice->steps().scalar() != 1) {
    return std::nullopt;
  }
  const std::optional<double> start = slice->starts().scalar();
  if (!start || *start < 0 || *start > INT32_MAX) {
    return std::nullopt;
  }
  return SliceBounds{slice->x(), static_cast<int64_t>(*start), slice->ends().scalar()};
}

/// Whether `operand` has no axis that is known to enlarge `whole`, or that looks as if it could.
bool stays_within(Dims operand, Dims whole) {
  const auto fits = [](int64_t from, int64_t to) {
    return from == 1 || (to == 1 ? false : may_equal(from, to));
  };
  return operand.size() <= whole.size() &&
         std::ranges::equal(operand, whole.last(operand.size()), fits);
}

Value with_rank_four(Builder builder, Value x) {
  return Term(builder, x).unsqueezed(range_of_axes(0, kRank - x.rank()));
}

/// x × cos + concat(-x[half:], x[:half]) × sin
Values recognise_rotary(Node node, Builder builder) {
  Value upper;
  Value lower;
  Value partners;
  Value cosines;
  Value sines;
  Value x;
  const auto is_half_turn = [&](Value value) {
    partners = value;
    if (!match_op(OpKind::kConcat, match_op(OpKind::kNeg, match::any(upper)),
                  match::any(lower))(value)) {
      return false;
    }
    const auto high = slice_of_channels(upper);
    const auto low = slice_of_channels(lower);
    x = high && low && high->x == low->x ? high->x : Value();
    const int64_t size = x ? x.shape().back() : HXR_UNKNOWN;
    return is_known(size) && 2 * high->start == size && high->end >= size && low->start == 0 &&
           low->end == high->start;
  };
  const char* times = op_name(OpKind::kMul);
  const auto pattern = match::either_order(
      op_name(OpKind::kAdd), match::either_order(times, is_half_turn, match::any(sines)),
      match::either_order(times, match::same(x), match::any(cosines)));
  if (!pattern(node.output()) || !is_float(x.dtype()) || partners.producer().num_inputs() != 2 ||
      Concat(partners.producer()).axis() != kRank - 1 || cosines.rank() == 0 ||
      !std::ranges::equal(cosines.shape(), sines.shape()) ||
      cosines.shape().back() != x.shape().back() || !stays_within(cosines.shape(), x.shape())) {
    return {};
  }
  return {builder.op("rotary",
                     {x, with_rank_four(builder, cosines), with_rank_four(builder, sines)},
                     {{"broadcasts", true}})};
}

/// An `expand`'s target, which PyTorch hides behind where(target == -1, 1, target).
Extents target_of(const Expand& expand) {
  const Value target = expand.target();
  const bool is_hidden = is(target.producer(), OpKind::kWhere);
  Extents listed = extents_in(is_hidden ? Value(Where(target.producer()).if_false()) : target);
  if (listed.size() != kRank + 1) {
    listed = Extents(kRank + 1);  // All are unknown.
  }
  for (size_t axis = 0; axis < listed.size(); ++axis) {
    const int64_t inferred = expand.output().shape()[axis];
    listed[axis] = is_known(inferred) ? Extent{inferred} : listed[axis];
  }
  return listed;
}

/// Returns the heads from before they were repeated, or `heads` itself. The repetition must
/// add no sequence that the attention's `operands` lack.
Value without_repeats(Value heads, const Values& operands) {
  Value shared;
  const auto repeats = match_op(OpKind::kExpand, match_op(OpKind::kUnsqueeze, match::any(shared)));
  if (!match_op(OpKind::kReshape, repeats)(heads) || shared.rank() != kRank ||
      heads.rank() != kRank) {
    return heads;
  }
  const Expand expand(first_input(heads.producer()).producer());
  if (!std::ranges::equal(expand.x().producer().ints("axes"), Shape{2}) ||
      expand.output().rank() != kRank + 1) {
    return heads;
  }
  const Dims from = shared.shape();
  Shape to;
  std::ranges::transform(extents_of(heads), std::back_inserter(to), &Extent::size);
  const Extents target = target_of(expand);
  const int64_t count = target[2].size;
  const auto has_batch = [&](Value x) { return has_whole_batch(x, target[0]); };
  // An open extent that comes out fixed has been broadcast, or merged with another.
  const auto keeps = [&](int64_t axis, int64_t expanded_axis) {
    const auto is_kept = [&](int64_t extent) { return !is_known(extent) || extent == from[axis]; };
    return is_kept(expand.output().shape()[expanded_axis]) && is_kept(to[axis]);
  };
  const bool is_repeat = from[1] > 0 && count > 0 && from[1] * count == to[1] &&
                         is_known(from[3]) && from[3] == to[3] && keeps(0, 0) &&
                         keeps(kTokenAxis, kTokenAxis + 1);
  return is_repeat && (has_batch(shared) || std::ranges::any_of(operands, has_batch)) ? shared
                                                                                      : heads;
}

/// The part of a concatenation that is a cache: an input of the graph, which may be of 16 bits.
struct Growth {
  Value past;
  Value added;
};

std::optional<Growth> growth_of(Value present) {
  const std::optional<Concat> concat = as<Concat>(present.producer());
  if (!concat || concat->num_inputs() != 2 || concat->axis() != kTokenAxis ||
      present.rank() != kRank) {
    return std::nullopt;
  }
  Value past = concat->parts()[0];
  if (const auto cast = as<Cast>(past.producer());
      cast && is_16_bit_float(cast->x().dtype()) && past.dtype() == HXR_F32) {
    past = cast->x();
  }
  if (past.producer() || past.is_constant()) {
    return std::nullopt;
  }
  return Growth{past, concat->parts()[1]};
}

/// A cache of 16 bits rounds the new tokens, so the model must do that too.
bool keeps_its_type(Value present, const Growth& growth) {
  const auto narrows = [](Node reader) { return is(reader, OpKind::kNarrow); };
  return growth.past.dtype() == present.dtype() || std::ranges::any_of(present.users(), narrows);
}

/// The operands and the attributes of a `cached_attention`, while they are gathered.
struct Decoder {
  static Decoder of(const CachedAttention& op) {
    return {.queries = op.queries(),
            .keys = op.keys(),
            .values = op.values(),
            .mask = op.mask(),
            .past_keys = op.past_keys(),
            .past_values = op.past_values(),
            .starts = op.starts(),
            .length = op.length(),
            .cosines = op.cosines(),
            .sines = op.sines(),
            .has_cache = op.has_cache(),
            .scale = op.scale(),
            .softcap = op.softcap(),
            .causal = op.causal(),
            .window = op.window(),
            .short_mask = op.short_mask(),
            .exact_mask = op.exact_mask(),
            .repeats = op.repeats(),
            .guard = op.guard(),
            .interleaved = op.interleaved()};
  }

  bool take_repeats() {
    const Value shared_keys = without_repeats(keys, {queries});
    const Value shared_values = without_repeats(values, {queries, shared_keys});
    if (has_cache || cosines || shared_keys == keys || shared_values == values ||
        shared_keys.shape()[1] != shared_values.shape()[1]) {
      return false;
    }
    const int64_t heads = extents_of(keys)[1].size;
    if (heads != extents_of(values)[1].size) {
      return false;
    }
    repeats *= heads / shared_keys.shape()[1];
    keys = shared_keys;
    values = shared_values;
    return true;
  }

  /// Whether the node would have to broadcast a cache, and may not. Open extents are taken as
  /// equal.
  bool shares_cache() const {
    return repeats == 0 && (keys.shape()[0] == 1 || values.shape()[0] == 1) &&
           queries.shape()[0] != 1;
  }

  /// A past moves the queries' positions, so the rules that go by position must be off.
  bool take_cache() {
    const std::optional<Growth> of_keys = growth_of(keys);
    const std::optional<Growth> of_values = growth_of(values);
    if (has_cache || causal || window > 0 || cosines || !of_keys || !of_values ||
        of_keys->past.dtype() != of_values->past.dtype() || !keeps_its_type(keys, *of_keys) ||
        !keeps_its_type(values, *of_values) || shares_cache()) {
      return false;
    }
    past_keys = of_keys->past;
    past_values = of_values->past;
    keys = of_keys->added;
    values = of_values->added;
    return has_cache = true;
  }

  /// A cross-attention is fed the keys and values that an earlier run made, and reads them in
  /// place.
  bool reads_fixed_cache() const {
    return queries.producer() && !keys.producer() && !values.producer();
  }

  bool take_rotary() {
    const std::optional<Rotary> of_queries = as<Rotary>(queries.producer());
    const std::optional<Rotary> of_keys = as<Rotary>(keys.producer());
    // The model's own concatenation must give way first, since it needs the turned keys.
    const bool is_free = keys.only_user() && !is(keys.only_user(), OpKind::kConcat);
    if (cosines || !of_queries || !of_keys || !queries.only_user() || !is_free ||
        !are_alike(of_queries->cosines(), of_keys->cosines()) ||
        !are_alike(of_queries->sines(), of_keys->sines()) ||
        of_queries->interleaved() != of_keys->interleaved() || of_keys->cosines().shape()[1] != 1) {
      return false;
    }
    queries = of_queries->x();
    keys = of_keys->x();
    cosines = of_keys->cosines();
    sines = of_keys->sines();
    interleaved = of_keys->interleaved();
    return true;
  }

  /// Whether a mask may have more sequences, heads or rows than the queries do.
  bool may_enlarge_result(Value rows) const {
    const Extents own = extents_of(rows);
    const Extents wanted = extents_of(queries);
    for (int64_t axis = kRank - rows.rank(); axis < kRank - 1; ++axis) {
      const Extent& extent = own[axis - (kRank - rows.rank())];
      if (extent.size != 1 && wanted[axis].size <= 1 && extent != wanted[axis]) {
        return true;
      }
    }
    return false;
  }

  /// The node broadcasts a mask, takes booleans, and can ignore the columns beyond the last key.
  bool take_mask_step() {
    const Value given = mask;
    if (!mask || short_mask) {
      return false;
    }
    if (const auto where = as<Where>(mask.producer())) {
      const bool hides = where->if_true().scalar() == 0 && where->if_false().scalar() == -INFINITY;
      mask = hides ? where->condition() : mask;
    } else if (const auto slice = slice_of_channels(mask)) {
      const Extents end = extents_in(Slice(mask.producer()).ends());
      const bool ends_at_last_key =
          end.size() == 1 && end[0].tensor && extents_of(end[0].tensor)[end[0].axis] == num_keys;
      mask = slice->start == 0 && ends_at_last_key ? slice->x : mask;
      exact_mask = exact_mask && mask == given;
    } else if (const auto expand = as<Expand>(mask.producer())) {
      mask = may_enlarge_result(mask) ? mask : expand->x();
    }
    return mask != given;
  }

  /// Returns whether anything was taken in.
  bool take_all() {
    bool has_changed = take_repeats();
    has_changed = take_cache() || has_changed;
    while (take_mask_step()) {
      has_changed = true;
    }
    return take_rotary() || has_changed;
  }

  Values add_to(Builder builder) const {
    static constexpr std::array<std::string_view, 3> kGuards{"none", "blind", "nan"};
    return builder.node({"cached_attention",
                         {queries, keys, values, mask ? with_rank_four(builder, mask) : mask,
                          past_keys, past_values, starts, length, cosines, sines},
                         {{"scale", scale},
                          {"softcap", softcap},
                          {"causal", causal},
                          {"window", window},
                          {"short_mask", short_mask},
                          {"exact_mask", exact_mask},
                          {"repeats", repeats},
                          {"guard", kGuards[static_cast<size_t>(guard)]},
                          {"interleaved", interleaved}},
                         has_cache ? 3U : 1U});
  }

  Value queries, keys, values, mask, past_keys, past_values, starts, length, cosines, sines;
  bool has_cache = false;
  double scale = 1;
  double softcap = 0;
  bool causal = false;
  int64_t window = 0;
  bool short_mask = false;
  bool exact_mask = true;
  int64_t repeats = 1;
  SoftmaxGuard guard = SoftmaxGuard::kNone;
  bool interleaved = false;
  Extent num_keys = {};  ///< With the past.
};

Values extend_decoder(Node node, Builder builder) {
  Decoder decoder = Decoder::of(CachedAttention(node));
  const bool adds_keys = decoder.has_cache || decoder.cosines;  // The tables may broadcast them.
  decoder.num_keys = adds_keys ? Extent() : extents_of(decoder.keys)[kTokenAxis];
  return decoder.take_all() ? decoder.add_to(builder) : Values();
}

/// Returns K for Kᵀ, if that is at hand. PyTorch's dynamo exporter transposes at rank 3, with the
/// batch and the heads as one axis.
Value untransposed(Value keys) {
  if (const auto transpose = as<Transpose>(keys.producer())) {
    return std::ranges::equal(transpose->axes(), kSwapLastTwo) ? transpose->x() : Value();
  }
  Value whole;
  const auto merged = match_op(OpKind::kReshape, match::any(whole));
  if (!match_op(OpKind::kReshape, match_op(OpKind::kTranspose, merged))(keys) ||
      whole.rank() != kRank || keys.rank() != kRank) {
    return {};
  }
  const Transpose transpose(first_input(keys.producer()).producer());
  if (!std::ranges::equal(transpose.axes(), Shape{0, 2, 1})) {
    return {};
  }
  const Extents before = extents_of(whole);
  const Extents flat = extents_of(transpose.x());
  const bool keeps_heads = flat[1] == before[2] && flat[2] == before[3] &&
                           extents_of(keys) == Extents{before[0], before[1], before[3], before[2]};
  return keeps_heads ? whole : Value();
}

bool has_decoder_ranks(const AttentionParts& parts) {
  return parts.queries.rank() == kRank && parts.keys.rank() == kRank &&
         parts.values.rank() == kRank && (!parts.mask || parts.mask.rank() <= kRank);
}

/// ONNX's RotaryEmbedding may merge the heads that its Attention splits again. Without those two
/// reshapes, the transposes around them cancel.
Values skip_merged_heads(Node node, Builder /*builder*/) {
  Value heads;
  const auto turned = match_op(OpKind::kTranspose, match_op(OpKind::kRotary));
  const bool undoes = match_op(OpKind::kReshape, match::any(heads))(Reshape(node).x()) &&
                      turned(heads) && extents_of(node.output()) == extents_of(heads);
  return undoes ? Values{heads} : Values();
}

/// The model's own present gives way to that of the attention which reads the same past.
Values share_present(Node node, Builder /*builder*/) {
  const Value present = node.output();
  const bool is_narrowed = is(node, OpKind::kNarrow);
  const std::optional<Growth> growth = growth_of(is_narrowed ? Value(Cast(node).x()) : present);
  if (!growth || !present.users().empty() || growth->past.dtype() != present.dtype()) {
    return {};
  }
  for (const Node reader : growth->past.users()) {
    const std::optional<CachedAttention> op = as<CachedAttention>(reader);
    if (!op || op->starts()) {
      continue;
    }
    if (op->past_keys() == growth->past && op->keys() == growth->added && !op->cosines()) {
      return {op->present_keys()};
    }
    if (op->past_values() == growth->past && op->values() == growth->added) {
      return {op->present_values()};
    }
  }
  return {};
}

/// A model that asks for the length of its present, as T5 does, would keep the concatenation alive.
Values shape_of_present(Node node, Builder builder) {
  const std::optional<Growth> growth = growth_of(ShapeOf(node).x());
  const auto keeps_it = [&](Node reader) {
    const std::optional<CachedAttention> op = as<CachedAttention>(reader);
    return op && (op->keys() == growth->added || op->values() == growth->added);
  };
  if (!growth || std::ranges::none_of(growth->past.users(), keeps_it)) {
    return {};
  }
  const Term added(builder, growth->added);
  const Term length = Term(builder, growth->past).extent(kTokenAxis) + added.extent(kTokenAxis);
  return {added.extents(0, kTokenAxis).joined({length, added.extent(kRank - 1)})};
}

/// The shape of some embeddings follows from that of the tokens. Length arithmetic that asks for it
/// then need not look them up.
Values shape_of_embeddings(Node node, Builder builder) {
  const std::optional<Gather> gather = as<Gather>(first_input(node).producer());
  if (!gather || !is(*gather, OpKind::kGather) || gather->axis() != 0 ||
      !gather->x().is_constant() || gather->x().rank() != 2) {
    return {};
  }
  const Term tokens(builder, gather->indices());
  return {tokens.apply("shape").joined({tokens.count(gather->x().shape()[1])})};
}

}  // namespace

Values as_decoder(Builder builder, const AttentionParts& parts, SoftmaxGuard guard) {
  if (!has_decoder_ranks(parts)) {
    return {};
  }
  Decoder decoder{.queries = parts.queries,
                  .keys = untransposed(parts.keys),
                  .values = parts.values,
                  .mask = parts.mask,
                  .scale = parts.scale,
                  .guard = guard,
                  .num_keys = extents_of(parts.keys).back()};
  const bool is_decoder = decoder.keys && (decoder.take_repeats() || decoder.take_cache() ||
                                           decoder.reads_fixed_cache());
  if (!is_decoder && guard == SoftmaxGuard::kNone) {
    return {};
  }
  decoder.keys = decoder.keys ? decoder.keys : Term(builder, parts.keys).transposed(kSwapLastTwo);
  decoder.take_all();
  return {decoder.add_to(builder)[0]};
}

Rules decoder_rules() {
  return {{OpKind::kAdd, recognise_rotary},      {OpKind::kCachedAttention, extend_decoder},
          {OpKind::kReshape, skip_merged_heads}, {OpKind::kConcat, share_present},
          {OpKind::kNarrow, share_present},      {OpKind::kShape, shape_of_present},
          {OpKind::kShape, shape_of_embeddings}};
}

}  // namespace hexrun::base
