// Prints `hexrun --help` and `hexrun COMMAND --help`.
#pragma once

#include "commands/command.hpp"

namespace hexrun::cli {

/// Says what Hexrun is, shows the plain run, and lists the commands.
void print_overview(std::span<const Command> commands);

/// Says what one command does, and gives its usage, its options and an example.
void print_command_help(const Command& command);

}  // namespace hexrun::cli
