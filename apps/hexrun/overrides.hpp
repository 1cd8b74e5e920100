// Joins a deployment file and the command line, whose options win.
#pragma once

#include "options.hpp"

namespace hexrun::cli {

/// A `before` that says what the picture options say, and no more.
Json before_from(const PictureOptions& picture);

/// Reads --config, or makes a deployment of --model, and applies the given options to it. With a
/// file, --model names the one of its models that they apply to, or else replaces its only one.
/// Then that model, or the first, fills in the options, for the commands that take a single one.
/// `calibrate` runs its model unquantised, whatever the file says.
void apply_deployment(Options& options, bool is_unquantised);

/// Throws HXR_ERROR_USAGE if the deployment has several models, and --model has not picked one.
void require_one_model(const Options& options);

}  // namespace hexrun::cli
