// The `hexrun` command: chooses a command, and turns failures into messages and exit codes.
#include <fmt/format.h>

#include "commands/commands.hpp"
#include "text/parsing.hpp"

namespace hexrun::cli {
namespace {

/// The first is the default.
std::vector<Command> all_commands() {
  return {run_command(),   inspect_command(),   explain_command(), verify_command(),
          bench_command(), calibrate_command(), conform_command(), init_command(),
          serve_command(), devices_command(),   plugins_command(), ops_command()};
}

/// Removes the command's name from the arguments, if they start with one.
Command take_command(std::vector<std::string>& arguments) {
  const std::vector<Command> commands = all_commands();
  if (arguments.empty() || arguments[0].starts_with('-')) {
    return commands[0];
  }
  const auto found = std::ranges::find(commands, arguments[0], &Command::name);
  usage_if(found == commands.end(), "unknown command '", arguments[0],
           "'; to run a model, use --model. See 'hexrun --help'.");
  arguments.erase(arguments.begin());
  return *found;
}

void print_help(const Command& shown) {
  print_line("Usage: hexrun [COMMAND] [OPTIONS]\n");
  Table table({"Command", ""});
  for (const Command& command : all_commands()) {
    table.add({std::string(command.name), std::string(command.summary)});
  }
  table.print();
  print_line(
      text("The options of 'hexrun ", shown.name, "':\n", describe_options(shown.option_groups)));
}

ExitCode execute(std::vector<std::string> arguments) {
  usage_if(arguments.empty(), "nothing to do: try 'hexrun --model FILE', or see 'hexrun --help'");
  const Command command = take_command(arguments);
  const auto has = [&](std::string_view flag) { return std::ranges::count(arguments, flag) > 0; };
  if (has("--help") || has("-h")) {
    print_help(command);
    return kDone;
  }
  if (has("--version")) {
    print_line(text("hexrun ", hxr_version()));
    return kDone;
  }
  const Options options = parse_options(arguments, command.option_groups);
  const Outcome outcome =
      options.print_config ? Outcome{options.deployment} : command.execute(options);
  if (!outcome.document.is_null() && (options.json || options.print_config)) {
    fmt::print("{}\n", dump(outcome.document));
  } else if (!outcome.document.is_null()) {
    command.print(outcome.document);
  }
  if (std::fflush(stdout) != 0) {
    fail(HXR_ERROR_USAGE, "cannot write the result: ", std::generic_category().message(errno));
  }
  if (outcome.code != kDone) {
    notice(outcome.complaint);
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
