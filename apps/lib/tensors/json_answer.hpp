// Writes a deployment's answer, or other JSON that holds a model's numbers. These may be NaN or
// infinite, which `dump` would write as null.
#pragma once

#include "lib/tensors/json_elements.hpp"

namespace hexrun {

/// The layout is that of `dump`. An `indent` below zero gives one line.
void write_answer(const Json& answer, const TextSink& sink, int indent = -1);

std::string dump_answer(const Json& answer, int indent = -1);

}  // namespace hexrun
