// Patterns over `base` nodes, for rewrites and fusion.
//
//   Value x;
//   if (match::either_order("mul", match::any(x), match::op("sigmoid", match::same(x)))(value)) ...
//
// A pattern is a predicate on a value. It may have bound some of its captures when it fails.
#pragma once

#include "hexrun/sdk/graph.hpp"

namespace hexrun::sdk::match {

/// Matches any value that is present, and binds it.
inline auto any(Value& capture) {
  return [&capture](Value value) { return static_cast<bool>(capture = value); };
}

/// Matches the value that an earlier part of the pattern bound.
inline auto same(const Value& bound) {
  return [&bound](Value value) { return value == bound; };
}

inline auto constant(Value& capture) {
  return [&capture](Value value) { return any(capture)(value) && value.is_constant(); };
}

/// Matches the output of a node whose first inputs match `operands`, from left to right.
template <class... Patterns>
auto op(std::string_view name, Patterns... operands) {
  return [=](Value value) {
    [[maybe_unused]] size_t index = 0;
    return value && value.producer().is(name) && (operands(value.producer().input(index++)) && ...);
  };
}

/// For a commutative operator. `first` is always tried before `second`, so it may bind for it.
template <class First, class Second>
auto either_order(std::string_view name, First first, Second second) {
  return [=](Value value) {
    if (!op(name)(value)) {
      return false;
    }
    const Value left = value.producer().input(0);
    const Value right = value.producer().input(1);
    return (first(left) && second(right)) || (first(right) && second(left));
  };
}

/// Matches and binds a value that nothing else reads, so that a fusion may swallow it.
template <class Pattern>
auto inner(Value& capture, Pattern pattern) {
  return [&capture, pattern](Value value) {
    return any(capture)(value) && value.only_user() && pattern(value);
  };
}

}  // namespace hexrun::sdk::match
