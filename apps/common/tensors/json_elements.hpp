// A tensor's elements as a JSON list, and back.
#pragma once

#include "tensors/array.hpp"
#include "text/json.hpp"

namespace hexrun {

/// The double that prints with the fewest digits which still give this float back.
double shortest(float value);

/// Flat. JSON has no NaN and no infinity, so those become null.
Json elements_to_json(const TensorView& tensor);

/// The elements of a list that may be nested, in order.
std::vector<const Json*> leaves_of(const Json& list);

/// Throws if their count is not the shape's, or if one does not fit the type.
Array elements_from_json(const Json& list, hxr_dtype dtype, const Shape& shape);

}  // namespace hexrun
