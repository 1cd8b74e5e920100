#include "rewrites/extents.hpp"

namespace hexrun::base {
namespace {

constexpr int64_t kLongestList = 8;

/// Longer chains of nodes are not looked through, so that the search takes linear time.
constexpr int kMaxDepth = 6;
constexpr int kMaxStepsBack = 12;

Extents entries_of(Value list, int depth);

/// Counts a negative position from the end, and clamps it to the list.
int64_t position_in(const Extents& whole, double position) {
  const auto count = static_cast<double>(whole.size());
  return static_cast<int64_t>(std::clamp(position < 0 ? position + count : position, 0.0, count));
}

/// The `count` entries from the position that the constant `start` gives.
Extents part_of(const Extents& whole, Value start, int64_t count) {
  const std::optional<double> position = start.scalar();
  const int64_t first = position ? position_in(whole, *position) : std::ssize(whole);
  if (first + count > std::ssize(whole)) {
    return {};
  }
  return {whole.begin() + first, whole.begin() + first + count};
}

/// Returns too few entries if the node is not one that only moves them.
Extents made_by(Node node, int depth) {
  const int64_t count = node.output().type().size();
  Extents entries;
  if (const auto shape = as<ShapeOf>(node)) {
    for (const int64_t size : shape->x().shape()) {
      entries.push_back({size, shape->x(), std::ssize(entries)});
    }
  } else if (const auto concat = as<Concat>(node)) {
    for (const Value part : concat->parts()) {
      std::ranges::copy(entries_of(part, depth), std::back_inserter(entries));
    }
  } else if (const auto reshape = as<Reshape>(node)) {
    entries = entries_of(reshape->x(), depth);
  } else if (const auto slice = as<Slice>(node);
             slice && !slice->update() && slice->steps().scalar() == 1) {
    entries = part_of(entries_of(slice->x(), depth), slice->starts(), count);
  } else if (is(node, OpKind::kGather) && count == 1) {
    entries = part_of(entries_of(Gather(node).x(), depth), Gather(node).indices(), 1);
  }
  return entries;
}

Extents entries_of(Value list, int depth) {
  if (list.dtype() != HXR_I64 || list.rank() > 1 || !list.type().has_shape() ||
      list.type().size() > kLongestList) {
    return {};
  }
  Extents entries;
  if (list.is_constant()) {
    for (const int64_t size : list.load().to_vector<int64_t>()) {
      entries.push_back({size > 0 ? size : HXR_UNKNOWN});  // A reshape reads more into 0 and -1.
    }
  } else if (list.producer() && list.producer().num_outputs() == 1 && depth < kMaxDepth) {
    entries = made_by(list.producer(), depth + 1);
  }
  return std::ssize(entries) == list.type().size() ? entries : Extents(list.type().size());
}

/// The same extent, as an earlier tensor has it. Returns nothing if the producer does not tell.
std::optional<Extent> one_step_back(const Extent& extent) {
  const Node producer = extent.tensor.producer();
  const auto axis_of = [](Value x, int64_t axis) { return Extent{x.shape()[axis], x, axis}; };
  if (const auto transpose = as<Transpose>(producer)) {
    return axis_of(transpose->x(), transpose->axes()[extent.axis]);
  }
  if (const auto rotary = as<Rotary>(producer)) {
    const bool may_grow = rotary->broadcasts() && rotary->cosines().shape()[extent.axis] != 1;
    return may_grow ? std::nullopt : std::optional(axis_of(rotary->x(), extent.axis));
  }
  const Extents target =
      is(producer, OpKind::kReshape) ? extents_in(Reshape(producer).target()) : Extents();
  if (std::ssize(target) != extent.tensor.rank()) {
    return std::nullopt;
  }
  const Extent& entry = target[extent.axis];
  return is_known(entry.size) || entry.tensor ? std::optional(entry) : std::nullopt;
}

/// Follows an open extent back, until it is known or can be followed no further.
Extent origin_of(Extent extent) {
  for (int steps = 0; steps < kMaxStepsBack && !is_known(extent.size); ++steps) {
    const std::optional<Extent> earlier = one_step_back(extent);
    if (!earlier) {
      break;
    }
    extent = *earlier;
  }
  return extent;
}

/// Whether the extent is `wanted`, or has been joined with it or broadcast from it.
bool reaches(const Extent& extent, const Extent& wanted, int depth) {
  const Extent origin = origin_of(extent);
  if (origin == wanted || is_known(origin.size) || depth == kMaxDepth) {
    return origin == wanted;
  }
  const Node producer = origin.tensor.producer();
  const auto concat = as<Concat>(producer);
  Values sources;
  if (concat && concat->axis() != origin.axis && concat->num_inputs() == 2) {
    sources = concat->inputs();
  } else if (is(producer, OpKind::kRotary, OpKind::kCast, OpKind::kNarrow)) {
    sources = {first_input(producer)};
  }
  return std::ranges::any_of(sources, [&](Value source) {
    return reaches({source.shape()[origin.axis], source, origin.axis}, wanted, depth + 1);
  });
}

}  // namespace

Extents extents_in(Value list) { return entries_of(list, 0); }

bool has_whole_batch(Value x, const Extent& batch) {
  const Extent wanted = batch.tensor ? origin_of(batch) : batch;
  return wanted.size == 1 || reaches({x.shape()[0], x, 0}, wanted, 0);
}

Extents extents_of(Value x) {
  Extents extents;
  for (const int64_t size : x.shape()) {
    extents.push_back(origin_of({size, x, std::ssize(extents)}));
  }
  return extents;
}

}  // namespace hexrun::base
