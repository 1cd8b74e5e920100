// `hexrun run --config` runs a deployment on one input, or on folders of them.
#pragma once

#include "commands/command.hpp"

namespace hexrun::cli {

/// For many inputs, this prints JSON Lines as it goes, and gives no document.
Outcome run_deployment(const Arguments& arguments, const Settings& settings);

void print_answer(const Json& answer);

}  // namespace hexrun::cli
