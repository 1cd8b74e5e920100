// What a command is. Each makes a JSON document, which is printed as it is or else as text.
//
// To add one, give it a bit in options/option.hpp, name that bit in the rows of options/table.hpp
// that it takes, and list it in main.cpp.
#pragma once

#include "options/settings.hpp"

namespace hexrun::cli {

enum ExitCode : uint8_t {
  kDone = 0,
  kMismatch = 1,
  kWrongUsage = 2,
  kBadModelOrInput = 3,
  kUnsupported = 4,
  kDeviceFailed = 5,
};

struct Outcome {
  Json document;  ///< It is null if the command has nothing more to print.
  ExitCode code = kDone;
  std::string message;  ///< It goes to stderr, unless the code is kDone.
};

struct Command {
  std::string_view name;
  CommandSet bit;
  std::string_view summary;      ///< One line, for the list of commands.
  std::string_view usage;        ///< What follows the command's name.
  std::string_view description;  ///< For the command's own help, in lines of under 100 columns.
  std::string_view example;      ///< Whole command lines, one on each line.
  Outcome (*execute)(const Arguments& arguments, const Settings& settings);
  void (*print)(const Json& document);
};

Command run_command();
Command inspect_command();
Command explain_command();
Command verify_command();
Command bench_command();
Command tune_command();
Command compile_command();
Command calibrate_command();
Command conform_command();
Command init_command();
Command serve_command();
Command devices_command();
Command plugins_command();
Command ops_command();

}  // namespace hexrun::cli
