// A Paddle node's named slots, and its attributes, whose widths differ from exporter to exporter.
#pragma once

#include "families.hpp"

namespace hexrun::paddle {

class Slots {
 public:
  explicit Slots(Node node) : node_(node) {}

  Node node() const { return node_; }

  /// The places of a slot's arguments among the node's inputs or outputs.
  std::vector<size_t> input_places(std::string_view slot) const { return places("@inputs", slot); }
  std::vector<size_t> output_places(std::string_view slot) const {
    return places("@outputs", slot);
  }

  /// These three mark the slot as read, for `refuse_unread_inputs`.
  Values list(std::string_view slot) const;
  Value optional(std::string_view slot) const;

  /// Throws if the slot is empty.
  Value in(std::string_view slot) const;

  /// An attribute of any numeric kind. Empty if it is missing.
  std::vector<double> reals(std::string_view name) const;
  Shape ints(std::string_view name, Shape fallback = {}) const;

  /// With no fallback, these throw if it is missing.
  double real(std::string_view name, std::optional<double> fallback = {}) const;
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;

  /// A number that the attribute holds as text.
  double written_real(std::string_view name) const;

  bool flag(std::string_view name, bool fallback = false) const {
    return integer(name, fallback) != 0;
  }
  std::string_view string(std::string_view name, std::string_view fallback = "") const;

  /// Refuses an input in any other slot than these, since to ignore it could change the result.
  void refuse_inputs_beyond(std::span<const std::string> slots) const;
  void refuse_unread_inputs() const { refuse_inputs_beyond(read_); }

 private:
  std::vector<size_t> places(std::string_view attribute, std::string_view slot) const;

  Node node_;
  mutable std::vector<std::string> read_;
};

/// Starts the definition of an operator whose inputs and outputs are in slots, and that takes any
/// attributes.
Op slotted(const char* name);

}  // namespace hexrun::paddle
