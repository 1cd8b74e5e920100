#include "help.hpp"

#include "lib/text/parsing.hpp"
#include "text/console.hpp"
#include "text/table.hpp"

namespace hexrun::cli {

void print_overview(std::span<const Command> commands) {
  print_line(
      "Hexrun runs ONNX and PaddlePaddle models on CPUs, GPUs and accelerators.\n\n"
      "Usage: hexrun --model PATH [--input X]... [--device LIST]   Run a model once\n"
      "       hexrun --config FILE --input PICTURE                 Run a deployment\n"
      "       hexrun COMMAND [OPTIONS]\n"
      "       hexrun --version\n");
  Table table({"Commands:", ""});
  for (const Command& command : commands) {
    table.add({text("  ", command.name), text(command.summary)});
  }
  table.print();
  print_line(
      "'hexrun COMMAND --help' gives a command's options and an example. With no command, the "
      "options\n"
      "are those of 'hexrun run'.");
}

void print_command_help(const Command& command) {
  print_line(text("Usage: hexrun ", command.name, " ", command.usage, "\n\n", command.description,
                  "\n", describe_options(command.bit), "\nExample:"));
  for (const std::string_view line : split(command.example, '\n')) {
    print_line(text("  ", line));
  }
}

}  // namespace hexrun::cli
