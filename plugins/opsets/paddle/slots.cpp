#include "slots.hpp"

#include <charconv>
#include <cmath>

namespace hexrun::paddle {

std::vector<size_t> Slots::places(std::string_view attribute, std::string_view slot) const {
  const auto slots = node_.strings(attribute);
  require(slots.size() == (attribute == "@inputs" ? node_.num_inputs() : node_.num_outputs()),
          "attribute '", attribute,
          "' must name a slot for each of the node's arguments, but names ", slots.size());
  std::vector<size_t> found;
  for (size_t i = 0; i < slots.size(); ++i) {
    if (slot == slots[i]) {
      found.push_back(i);
    }
  }
  return found;
}

Values Slots::list(std::string_view slot) const {
  Values values;
  for (const size_t place : input_places(slot)) {
    values.push_back(node_.input(place));
  }
  if (!values.empty()) {
    read_.emplace_back(slot);
  }
  return values;
}

Value Slots::optional(std::string_view slot) const {
  const Values values = list(slot);
  return values.empty() ? Value() : values[0];
}

Value Slots::in(std::string_view slot) const {
  const Value value = optional(slot);
  require(static_cast<bool>(value), "input '", slot, "' is missing");
  return value;
}

std::vector<double> Slots::reals(std::string_view name) const {
  if (node_.has(name, HXR_ATTRIBUTE_FLOATS)) {
    return {node_.floats(name).begin(), node_.floats(name).end()};
  }
  const Shape whole = node_.ints(name, {});
  return {whole.begin(), whole.end()};
}

Shape Slots::ints(std::string_view name, Shape fallback) const {
  if (!node_.has(name, HXR_ATTRIBUTE_FLOATS)) {
    return node_.ints(name, std::move(fallback));
  }
  Shape whole;
  for (const double real : node_.floats(name)) {
    require(std::abs(real) < 0x1p63, "attribute '", name, "' must hold integers, but holds ",
            Decimal{real});
    whole.push_back(static_cast<int64_t>(real));
  }
  return whole;
}

double Slots::real(std::string_view name, std::optional<double> fallback) const {
  const std::vector<double> values = reals(name);
  require(!values.empty() || fallback.has_value(), "attribute '", name, "' is missing");
  return values.empty() ? fallback.value_or(0) : values[0];
}

double Slots::written_real(std::string_view name) const {
  const std::string_view digits = string(name);
  double number = 0;
  require(
      !digits.empty() && std::from_chars(digits.begin(), digits.end(), number).ptr == digits.end(),
      "attribute '", name, "' must be a number, but is '", digits, "'");
  return number;
}

int64_t Slots::integer(std::string_view name, std::optional<int64_t> fallback) const {
  const Shape values = ints(name);
  require(!values.empty() || fallback.has_value(), "attribute '", name, "' is missing");
  return values.empty() ? fallback.value_or(0) : values[0];
}

std::string_view Slots::string(std::string_view name, std::string_view fallback) const {
  return node_.has(name, HXR_ATTRIBUTE_STRINGS) && !node_.strings(name).empty()
             ? node_.strings(name)[0]
             : fallback;
}

void Slots::refuse_inputs_beyond(std::span<const std::string> slots) const {
  for (const std::string_view slot : node_.strings("@inputs")) {
    supported_if(slot.ends_with("@lod") || std::ranges::count(slots, slot) > 0, "input '", slot,
                 "' is not implemented");
  }
}

Op slotted(const char* name) {
  return {.name = name,
          .inputs = {0, HXR_UNLIMITED},
          .outputs = {1, HXR_UNLIMITED},
          .attributes = nullptr};
}

}  // namespace hexrun::paddle
