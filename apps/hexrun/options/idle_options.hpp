// Refuses an option that would have no effect, given the other options and the deployment.
#pragma once

#include "options/settings.hpp"

namespace hexrun::cli {

/// Throws HXR_ERROR_USAGE with the option's name and the reason.
void refuse_idle_options(const Arguments& arguments, const Settings& settings);

}  // namespace hexrun::cli
