// The conformance report as a page that a vendor can publish.
#pragma once

#include "lib/text/json.hpp"

namespace hexrun::cli::conform {

struct Counts {
  int passed = 0;
  int declined = 0;
  int failed = 0;
};

/// Counts the report's cases, by operator.
std::map<std::string, Counts> count_cases(const Json& report);

/// The headings, as `Table` takes them, and then a row for each layer that was timed.
std::vector<std::vector<std::string>> speed_rows(const Json& report);

/// The page names no folder of the vendor's machine.
std::string to_markdown(const Json& report);

/// The headings, and then a row for each waiver.
std::vector<std::vector<std::string>> waiver_table(const Json& report);

/// Such as "90 passed, 3 declined, 0 failed".
std::string tally_of(const Json& report);

}  // namespace hexrun::cli::conform
