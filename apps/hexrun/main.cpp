// The `hexrun` command: chooses a command, and turns failures into messages and exit codes.
#include <fmt/format.h>

#include "commands/command.hpp"
#include "help.hpp"
#include "lib/text/names.hpp"
#include "lib/text/parsing.hpp"
#include "options/idle_options.hpp"
#include "text/console.hpp"

namespace hexrun::cli {
namespace {

/// The first is the one that runs if none is named.
std::vector<Command> all_commands() {
  return {run_command(),     inspect_command(), explain_command(), verify_command(),
          bench_command(),   tune_command(),    compile_command(), calibrate_command(),
          conform_command(), init_command(),    serve_command(),   devices_command(),
          plugins_command(), ops_command()};
}

/// Removes the command's name from the words, if they start with one.
Command take_command(std::vector<std::string>& words) {
  const std::vector<Command> commands = all_commands();
  if (words[0].starts_with('-')) {
    return commands[0];
  }
  const auto found = std::ranges::find(commands, words[0], &Command::name);
  usage_if(found == commands.end(), "unknown command '", words[0], "'",
           suggestion(words[0], names_of(commands)),
           " To run a model, use --model. See 'hexrun --help'.");
  words.erase(words.begin());
  return *found;
}

bool is_help_flag(const std::string& word) { return word == "--help" || word == "-h"; }

ExitCode execute(std::vector<std::string> words) {
  usage_if(words.empty(), "nothing to do: try 'hexrun --model FILE', or see 'hexrun --help'");
  if (is_help_flag(words[0])) {
    print_overview(all_commands());
    return kDone;
  }
  const Command command = take_command(words);
  if (std::ranges::any_of(words, is_help_flag)) {
    print_command_help(command);
    return kDone;
  }
  if (std::ranges::count(words, "--version") > 0) {
    print_line(text("hexrun ", hxr_version()));
    return kDone;
  }

  const Arguments arguments(command.bit, command.name, words);
  const Settings settings = merge_settings(arguments);
  refuse_idle_options(arguments, settings);
  const bool prints_config = arguments.has("print-config");
  const Outcome outcome =
      prints_config ? Outcome{settings.document} : command.execute(arguments, settings);
  if (!outcome.document.is_null() && (arguments.has("json") || prints_config)) {
    fmt::print("{}\n", dump(outcome.document));
  } else if (!outcome.document.is_null()) {
    command.print(outcome.document);
  }
  if (std::fflush(stdout) != 0) {
    fail(HXR_ERROR_USAGE, "cannot write the result: ", std::generic_category().message(errno));
  }
  if (outcome.code != kDone) {
    notice(outcome.message);
  }
  return outcome.code;
}

ExitCode exit_code(hxr_status status) {
  switch (status) {
    case HXR_ERROR_USAGE:
      return kWrongUsage;
    case HXR_ERROR_INVALID:
      return kBadModelOrInput;
    case HXR_ERROR_UNSUPPORTED:
      return kUnsupported;
    default:
      return kDeviceFailed;
  }
}

void show_notices(void* /*context*/, const char* message) { notice(message); }

}  // namespace
}  // namespace hexrun::cli

int main(int argc, char** argv) {
  using namespace hexrun::cli;
  hxr_set_notice_sink(show_notices, nullptr);
  try {
    return execute({argv + 1, argv + argc});
  } catch (const hexrun::Error& error) {
    notice(error.what());
    return exit_code(error.status());
  } catch (const std::bad_alloc&) {
    notice("there is not enough memory");
  } catch (const std::exception& error) {
    notice(error.what());
  }
  return kDeviceFailed;
}
