#include "lowerings/context.hpp"

#include <cmath>

namespace hexrun::paddle {

namespace {

bool is_in(Node node, size_t input, SlotNames names) {
  const auto slots = node.strings("@inputs");
  return input < slots.size() && std::ranges::count(names, std::string_view(slots[input])) > 0;
}

/// These slots hold what `base` takes as attributes, so they must be constants.
bool holds_axes(Node node, size_t input) {
  return is_in(node, input,
               {"AxesTensor", "AxesTensorList", "Axis", "AxisTensor", "AxisTensorList", "axes",
                "axis", "dim", "ksize"});
}

bool hides_rank(Node node, size_t input) {
  return is_in(node, input,
               {"OutputShape", "RepeatTimes", "ShapeTensor", "ShapeTensorList",
                "repeat_times_tensor"}) &&
         std::ranges::count(node.strings("@inputs"),
                            std::string_view(node.strings("@inputs")[input])) == 1 &&
         !node.input(input).type().has_shape();
}

}  // namespace

void LoweringContext::set(std::string_view slot, const Values& values) {
  const std::vector<size_t> places = output_places(slot);
  for (size_t i = 0; i < std::min(places.size(), values.size()); ++i) {
    results_[places[i]] = values[i];
  }
}

Term LoweringContext::helper(const char* name,
                             std::initializer_list<std::pair<const char*, Value>> inputs,
                             sdk::Attributes attributes) const {
  using Names = std::vector<std::string>;
  Values operands;
  Names slots;
  for (const auto& [slot, value] : inputs) {
    if (value) {
      operands.push_back(value);
      slots.emplace_back(slot);
    }
  }
  attributes.emplace_back("@inputs", slots);
  attributes.emplace_back("@outputs", Names{"Out"});
  return term(builder.node({name, operands, attributes, 1, "paddle"})[0]);
}

void LoweringContext::pass_over(SlotNames slots) const {
  std::ranges::for_each(slots, [&](std::string_view slot) { list(slot); });
}

bool LoweringContext::is_wanted(std::string_view slot) const {
  return std::ranges::any_of(output_places(slot),
                             [&](size_t place) { return node().output(place).is_used(); });
}

Value LoweringContext::transposed(Value x, const Shape& axes) const {
  return axes == range_of_axes(0, x.rank()) ? x : op("transpose", {x}, {{"axes", axes}});
}

Value LoweringContext::aligned(Value x, int64_t axis, int64_t rank) const {
  return axis + x.rank() >= rank
             ? x
             : op("unsqueeze", {x}, {{"axes", range_of_axes(x.rank(), rank - axis)}});
}

Value LoweringContext::int_list(std::string_view attribute, SlotNames slots) const {
  pass_over(slots);  // The first overrides the others.
  pass_over({attribute});
  Values parts;
  for (const std::string_view slot : slots) {
    parts = parts.empty() ? list(slot) : parts;
  }
  parts = parts.empty() ? list(attribute) : parts;
  for (Value& part : parts) {
    part = cast(part.rank() == 1 ? part : reshaped(part, Shape{-1}), HXR_I64);
    // A computed element has an unknown extent, but where there are several each is one.
    part = parts.size() > 1 ? reshaped(part, Shape{1}) : part;
  }
  if (parts.empty()) {
    return builder.ints(ints(attribute));
  }
  return parts.size() == 1 ? parts[0] : joined(parts);
}

Shape LoweringContext::fixed_ints(std::string_view attribute, SlotNames slots) const {
  const Value values = int_list(attribute, slots);
  require(values.type().size() <= HXR_MAX_RANK, "attribute '", attribute, "' must have at most ",
          HXR_MAX_RANK, " entries, but has ", values.type().size());
  return values.load().to_vector<int64_t>();
}

int64_t LoweringContext::fixed_int(std::string_view attribute, SlotNames slots,
                                   int64_t fallback) const {
  const Shape values = fixed_ints(attribute, slots);
  return values.empty() ? fallback : values[0];
}

Value LoweringContext::scalar_like(Value x, std::string_view slot, std::string_view attribute,
                                   double fallback) const {
  const Value given = optional(slot);
  return given ? cast(reshaped(given, Shape()), x.dtype())
               : builder.scalar(real(attribute, fallback), x.dtype());
}

bool LoweringContext::channels_last(std::string_view attribute) const {
  const std::string_view layout = string(attribute, "NCHW");
  const bool last = layout.starts_with('N') && layout.ends_with('C') && layout.size() > 2;
  require(last || layout.starts_with("NC") || layout == "AnyLayout", "attribute '", attribute,
          "' must be a layout such as NCHW or NHWC, but is '", layout, "'");
  return last;
}

Shape axes_or_all(const Shape& listed, int64_t rank) {
  Shape axes = range_of_axes(0, rank);
  if (!listed.empty() && rank > 0) {
    const Shape wanted = normalize_axes(listed, rank);
    std::erase_if(axes, [&](int64_t axis) { return std::ranges::count(wanted, axis) == 0; });
  }
  return axes;
}

Shape order_with_last(const Shape& axes, int64_t rank) {
  Shape order = range_of_axes(0, rank);
  std::erase_if(order, [&](int64_t axis) { return std::ranges::count(axes, axis) > 0; });
  order.insert(order.end(), axes.begin(), axes.end());
  return order;
}

Term swapped_axes(const Term& x, int64_t one, int64_t other) {
  Shape order = range_of_axes(0, x.rank());
  std::swap(order[sdk::normalize_axis(one, x.rank())], order[sdk::normalize_axis(other, x.rank())]);
  return one == other ? x : x.transposed(order);
}

/// The first grows to the common shape, and the others then take that.
Values broadcast_together(const LoweringContext& context, Values tensors) {
  const auto grow = [&](Value& x, Value like) {
    x = context.op("expand", {x, context.op("shape", {like})});
  };
  for (size_t i = 1; i < tensors.size(); ++i) {
    grow(tensors[0], tensors[i]);
  }
  for (size_t i = 1; i < tensors.size(); ++i) {
    grow(tensors[i], tensors[0]);
  }
  return tensors;
}

Term is_finite(const Term& x) { return as_real(x).apply("abs").with("less", HUGE_VAL); }

Term truncated(const Term& x) {
  return is_float(x.dtype()) ? x.with("less", 0).select(x.apply("ceil"), x.apply("floor")) : x;
}

Op lowered(const char* name, Lowering lower, const char* output) {
  Op op = slotted(name);
  op.needs_constant = holds_axes;
  op.lower = [lower = std::move(lower), output](Node node, Builder builder) {
    LoweringContext context(node, builder);
    if (const Value result = lower(context)) {
      context.set(output, {result});
    }
    context.refuse_unread_inputs();
    return context.results();
  };
  return op;
}

Op lowered_at_known_rank(const char* name, Lowering lower, const char* output) {
  Op op = lowered(name, std::move(lower), output);
  op.needs_constant = hides_rank;
  return op;
}

}  // namespace hexrun::paddle
