// The tables that several commands print.
#pragma once

#include "lib/text/json.hpp"

namespace hexrun::cli {

/// Prints the top classes of one item of a batch.
void print_classes(const Json& item);

/// Prints a document's `placement`: what each device runs.
void print_placement(const Json& document);

/// Prints a document's `profile`, if it has one.
void print_profile(const Json& document);

}  // namespace hexrun::cli
