// The conformance report, in the form that CI systems read.
#pragma once

#include "lib/text/json.hpp"

namespace hexrun::cli::conform {

/// A declined case is a skipped one.
std::string to_junit(const Json& report);

}  // namespace hexrun::cli::conform
