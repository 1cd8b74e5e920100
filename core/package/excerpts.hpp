// Gets a constant back from a backend's packed form of it. `hxr_excerpt` has the equation.
#pragma once

#include "ir/tensor.hpp"

namespace hexrun::core::package {

/// Each list has the offset, and then a stride for each extent.
struct Excerpt {
  Shape extents;
  Shape in_constant;
  Shape in_section;
};

/// Whether all lie within a constant of this type and within the section, and together have as many
/// elements as the constant does.
bool are_sound(std::span<const Excerpt> excerpts, const Tensor& type, std::string_view section);

/// The excerpts are sound. An element that none of them gives is zero.
Tensor gather(std::span<const Excerpt> excerpts, const Tensor& type, std::string_view section);

}  // namespace hexrun::core::package
