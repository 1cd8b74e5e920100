// Turns the values of a JSON report into text for people.
#pragma once

#include "lib/text/json.hpp"

namespace hexrun::cli {

/// A string as it is, a list with commas, null as "?", and anything else as JSON has it.
std::string plain(const Json& value);

/// A shape, such as "[?,3,224,224]".
std::string shape_text(const Json& shape);

/// A type such as "f32[1,3]", from an object with `dtype` and `shape`.
std::string type_text(const Json& tensor);

/// A count with an SI prefix, such as "4.09 G", or "?" for null.
std::string count_text(const Json& count);

}  // namespace hexrun::cli
