// The op set `int8`, which `hexrun/base/int8.hpp` describes, and the narrow forms of `base` nodes.
#pragma once

#include "families.hpp"

namespace hexrun::base {

/// The operators that have a form in `int8`, made from their rows in `base`.
Ops int8_ops(const hxr_op_set& base);

/// Whether `int8` has a form of the node's operator.
bool has_int8_form(Node node);

/// A copy of the node's attributes, but for those whose names are in the list, between spaces.
sdk::Attributes attributes_but(Node node, std::string_view names = "");

/// Implements `hxr_op_set.narrow`.
Values narrow_form(Node node, hxr_dtype dtype, Builder builder);

}  // namespace hexrun::base
