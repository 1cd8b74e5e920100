#include "lowerings/site.hpp"

namespace hexrun::paddle {

namespace {

/// These slots give what `base` takes as attributes.
bool holds_axes(Node node, size_t input) {
  constexpr std::array<std::string_view, 8> kSlots{
      "AxesTensor", "AxesTensorList", "Axis", "AxisTensor", "axes", "axis", "dim", "ksize"};
  const auto slots = node.strings("@inputs");
  return input < slots.size() && std::ranges::count(kSlots, std::string_view(slots[input])) > 0;
}

}  // namespace

void Site::set(std::string_view slot, const Values& values) {
  const std::vector<size_t> places = output_places(slot);
  for (size_t i = 0; i < std::min(places.size(), values.size()); ++i) {
    results_[places[i]] = values[i];
  }
}

Value Site::transposed(Value x, const Shape& axes) const {
  return axes == range_of_axes(0, x.rank()) ? x : op("transpose", {x}, {{"axes", axes}});
}

Value Site::aligned(Value x, int64_t axis, int64_t rank) const {
  return axis + x.rank() >= rank
             ? x
             : op("unsqueeze", {x}, {{"axes", range_of_axes(x.rank(), rank - axis)}});
}

Value Site::int_list(std::string_view attribute, SlotNames slots) const {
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

Shape Site::fixed_ints(std::string_view attribute, SlotNames slots) const {
  return int_list(attribute, slots).load().to_vector<int64_t>();
}

int64_t Site::fixed_int(std::string_view attribute, SlotNames slots, int64_t fallback) const {
  const Shape values = fixed_ints(attribute, slots);
  return values.empty() ? fallback : values[0];
}

Value Site::scalar_like(Value x, std::string_view slot, std::string_view attribute,
                        double fallback) const {
  const Value given = optional(slot);
  return given ? cast(reshaped(given, Shape()), x.dtype())
               : builder.scalar(real(attribute, fallback), x.dtype());
}

bool Site::channels_last(std::string_view attribute) const {
  const std::string_view layout = string(attribute, "NCHW");
  const bool last = layout.starts_with('N') && layout.ends_with('C') && layout.size() > 2;
  require(last || layout.starts_with("NC") || layout == "AnyLayout", "its ", attribute, " '",
          layout, "' is no layout");
  return last;
}

Op lowered(const char* name, Lowering lower, const char* output) {
  Op op = slotted(name);
  op.needs_constant = holds_axes;
  op.lower = [lower = std::move(lower), output](Node node, Builder builder) {
    Site site(node, builder);
    if (const Value result = lower(site)) {
      site.set(output, {result});
    }
    return site.results();
  };
  return op;
}

}  // namespace hexrun::paddle
