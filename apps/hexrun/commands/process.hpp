// `hexrun run --config`: a deployment on one input, or on folders of them.
#pragma once

#include "commands/commands.hpp"

namespace hexrun::cli {

/// For many inputs it prints JSON Lines as it goes, and gives no document.
Outcome process(const Options& options);

void print_answer(const Json& answer);

}  // namespace hexrun::cli
