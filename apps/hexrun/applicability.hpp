// Refuses an option that would have no effect, given the command and the other options.
#pragma once

#include "options.hpp"

namespace hexrun::cli {

/// Throws HXR_ERROR_USAGE with the option's name and the reason. `groups` are the command's, and
/// the deployment has been applied.
void refuse_idle_options(const Options& options, unsigned groups);

}  // namespace hexrun::cli
