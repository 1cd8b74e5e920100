// A tensor's elements as a JSON list, and back. Floats may be NaN, Infinity and -Infinity, as
// Triton and Python's `json` write them.
#pragma once

#include <functional>

#include "lib/tensors/array.hpp"
#include "lib/text/json.hpp"

namespace hexrun {

/// Takes a text piece by piece, so that it need not be held twice.
using TextSink = std::function<void(std::string_view)>;

/// The double that prints with the fewest digits which still give this float back.
double shortest(float value);

/// Writes the fewest digits that give the value back, and never in the form of an integer.
void write_float(double value, const TextSink& sink);

/// The elements as one flat list. Print it with `write_answer` or `dump_answer`.
Json elements_to_json(const TensorView& tensor);

/// The same list as text, with no tree of values between: that takes 16 bytes for each element.
void write_elements(const TensorView& tensor, const TextSink& sink);

/// Throws if `list` does not hold as many elements as the shape. It may be nested, up to
/// HXR_MAX_RANK deep. A lone element needs no brackets.
void check_element_count(std::string_view list, const Shape& shape);

/// Fills `tensor` from a list that has passed `check_element_count`. Floats are rounded to the
/// nearest. Throws if an element is not of the tensor's type.
void read_elements(std::string_view list, const TensorView& tensor);

}  // namespace hexrun
