// `hexrun run --config`: a deployment on one input, or on folders of them.
#pragma once

#include "commands/commands.hpp"

namespace hexrun::cli {

/// Whether `run` should give a deployment's answers, and not describe one model's tensors.
bool should_process(const Options& options);

/// For many inputs it prints JSON Lines as it goes, and gives no document.
Outcome process(const Options& options);

void print_answer(const Json& answer);

}  // namespace hexrun::cli
