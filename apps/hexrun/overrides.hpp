// Joins a deployment file and the command line, whose options win.
#pragma once

#include <set>

#include "options.hpp"

namespace hexrun::cli {

/// The names of the options that were typed.
using Given = std::set<std::string>;

/// A `before` that says what the picture options say, and no more.
Json before_from(const PictureOptions& picture);

/// Reads --config, or makes a deployment of --model, and applies the given options to it. With a
/// file, --model names the one of its models that they apply to, or else replaces its only one.
/// Then that model, or the first, fills in the options, for the commands that take a single one.
void apply_deployment(Options& options, const Given& given);

}  // namespace hexrun::cli
