// The commands. Each makes a JSON document, which is printed as it is or else as text.
#pragma once

#include "options.hpp"
#include "text/display.hpp"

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
  Json document;  ///< Null if the command has nothing more to print.
  ExitCode code = kDone;
  std::string complaint;  ///< For stderr, if the code is not kDone.
};

struct Command {
  std::string_view name;
  std::string_view summary;
  unsigned option_groups;
  Outcome (*execute)(const Options&);
  void (*print)(const Json&);
};

Command run_command();
Command inspect_command();
Command explain_command();
Command verify_command();
Command conform_command();
Command bench_command();
Command calibrate_command();
Command init_command();
Command serve_command();
Command devices_command();
Command plugins_command();
Command ops_command();

}  // namespace hexrun::cli
