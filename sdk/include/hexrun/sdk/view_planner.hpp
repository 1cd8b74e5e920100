// Plans where each value of a partition lies, so that data movement costs no copy where it can:
//
// - A reshape, transpose, expand, slice or split is another strided view of its input's buffer.
// - A part of a concatenation is written in place, straight into its slice of the whole. If that
//   whole is itself a part of another concatenation, it lies in the outer one in the same way.
//
// The planner deals only in views. The backend owns the buffers, and emits any copy that remains.
#pragma once

#include <functional>
#include <unordered_map>

#include "hexrun/base/operators/movement.hpp"
#include "hexrun/base/slice.hpp"
#include "hexrun/sdk/backend.hpp"
#include "hexrun/sdk/view.hpp"

namespace hexrun::sdk {

class ViewPlanner {
 public:
  /// Concatenations that are nested deeper than this are copied, which bounds the stack.
  static constexpr int kMaxConcatDepth = 256;

  /// Returns a dense view of a new buffer for the value, with its axes in that order.
  using Allocate = std::function<View(Value, const Order&)>;

  /// `concat_depth` is how many nested concatenations a value may be written through: 0 copies
  /// every part, and 1 writes only a concatenation's own parts in place.
  ViewPlanner(size_t num_values, Shapes shapes, Allocate allocate,
              int concat_depth = kMaxConcatDepth)
      : shapes_(shapes),
        allocate_(std::move(allocate)),
        concat_depth_(concat_depth),
        views_(num_values),
        destinations_(num_values) {}

  /// Returns where the value lies, or nothing if it has been neither defined nor produced.
  const std::optional<View>& find(Value value) const { return views_[value.id()]; }

  /// Records that the value lies in something that exists, such as an input or another's buffer.
  const View& define(Value value, const View& view) { return *(views_[value.id()] = view); }

  /// Records where the value must end up, such as in the caller's output.
  void reserve(Value value, const View& view) { destinations_[value.id()] = view; }

  /// Returns where the value must end up: its reserved place, or its slice of the first
  /// concatenation that reads it. The first part that asks decides the layout of the whole.
  std::optional<View> destination(Value value, const Order& order) {
    return destination_within(value, order, concat_depth_);
  }

  /// Defines and returns where a kernel should write the value. That is its destination if
  /// `can_write(destination)` holds, and otherwise a new buffer in that order.
  template <class CanWrite>
  View produce_if(Value value, const Order& order, const CanWrite& can_write) {
    const std::optional<View> place = destination(value, order);
    return define(value, place && can_write(*place) ? *place : allocate_(value, order));
  }

  /// The same, for a kernel that writes contiguous rows in that order, with any gaps between them.
  View produce(Value value, const Order& order) {
    return produce_if(value, order, [&](const View& place) { return place.follows(order); });
  }

  /// The same, for a kernel that writes any layout equally well. `order` is only a preference.
  View produce_anywhere(Value value, const Order& order) {
    return produce_if(value, order, [](const View& /*place*/) { return true; });
  }

  /// The same, for a kernel that writes only dense, row-major tensors.
  View produce_dense(Value value) {
    return produce_if(value, row_major(value.rank()), std::mem_fn(&View::is_row_major));
  }

  /// Returns the output of a `base::Reshape`, `transpose`, `expand` or `slice` as a view of `x`,
  /// which is where its input lies. Returns nothing if a reshape needs a dense copy of `x` first.
  std::optional<View> output_view(Node node, const View& x) const {
    if (base::Reshape::matches(node)) {
      return x.reshaped(shape(node.output()));
    }
    if (const auto transpose = base::as<base::Transpose>(node)) {
      return x.permuted(transpose->axes());
    }
    if (base::Expand::matches(node)) {
      return x.broadcast_to(shape(node.output()));
    }
    const base::Slice slice(node);
    View part = x;
    part.shape = shape(node.output());
    part.offset +=
        base::apply_slice(x.shape, part.strides, slice.axes(),
                          {shapes_[slice.starts()], shapes_[slice.ends()], shapes_[slice.steps()]});
    return part;
  }

  /// Returns the slice of `whole` for each of a `concat`'s or a `split`'s parts, in their order. A
  /// part of a concatenation needs a copy unless it already lies in its slice.
  std::vector<View> part_views(std::span<const Value> parts, size_t axis, const View& whole) const {
    std::vector<View> slices;
    int64_t start = 0;
    for (const Value part : parts) {
      slices.push_back(whole.sliced(axis, start, shape(part)[axis]));
      start += shape(part)[axis];
    }
    return slices;
  }

 private:
  Dims shape(Value value) const { return shapes_[value].shape(); }

  static std::optional<base::Concat> first_concat_reading(Value value) {
    const auto readers = value.users();
    const auto found = std::ranges::find_if(readers, base::Concat::matches);
    return found != readers.end() ? std::optional(base::Concat(*found)) : std::nullopt;
  }

  std::optional<View> destination_within(Value value, const Order& order, int depth) {
    if (destinations_[value.id()] || value.is_output() || depth == 0) {
      return destinations_[value.id()];
    }
    // A part that is empty along the axis may differ from the whole in its other extents.
    const std::optional<base::Concat> concat = first_concat_reading(value);
    if (!concat || shape(value)[concat->axis()] == 0) {
      return std::nullopt;
    }
    const Value whole = concat->output();
    if (!destinations_[whole.id()]) {
      const std::optional<View> outer = destination_within(whole, order, depth - 1);
      reserve(whole, outer && outer->follows(order) ? *outer : allocate_(whole, order));
    }
    const size_t axis = concat->axis();
    return destinations_[whole.id()]->sliced(axis, start_of(value, *concat), shape(value)[axis]);
  }

  /// The starts are kept, so that a concatenation of n parts is planned in O(n) and not O(n^2). A
  /// value that is listed twice goes to its first slice.
  int64_t start_of(Value part, const base::Concat& concat) {
    auto& starts = part_starts_[concat.get()];
    if (starts.empty()) {
      int64_t start = 0;
      for (const Value each : concat.parts()) {
        starts.emplace(each.id(), start);
        start += shape(each)[concat.axis()];
      }
    }
    return starts.at(part.id());
  }

  Shapes shapes_;
  Allocate allocate_;
  int concat_depth_;

  // These two are indexed by value id.
  std::vector<std::optional<View>> views_;
  std::vector<std::optional<View>> destinations_;

  /// For each concatenation, where each part starts along the axis, by the part's id.
  std::unordered_map<const hxr_node*, std::unordered_map<size_t, int64_t>> part_starts_;
};

}  // namespace hexrun::sdk
