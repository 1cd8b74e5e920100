// --top and --labels: names the best classes of an output.
#pragma once

#include "options.hpp"
#include "text/display.hpp"

namespace hexrun::cli {

/// A list for each item of the batch. Scores that are not probabilities already go through a
/// softmax.
Json best_classes(const Port& output, const Options& options);

}  // namespace hexrun::cli
