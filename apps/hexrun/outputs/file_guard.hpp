// Keeps a command's outputs off the files that it reads, and off each other.
#pragma once

#include "options/settings.hpp"

namespace hexrun::cli {

/// The files that a command found in folders, and those that it will write for them.
struct FoundFiles {
  std::vector<std::filesystem::path> inputs;
  std::vector<std::filesystem::path> drawings;
  std::vector<std::filesystem::path> step_outputs = {};
};

/// Throws HXR_ERROR_USAGE if an output would replace, under any of its names, another output or a
/// file that the options, their deployment or its models name. It also throws if an output that an
/// option names could not be written. Every command that may replace a file calls it before its
/// work. `model` is that of `settings.model()`, if the command has loaded it.
void guard_files(const Arguments& arguments, const Settings& settings, const Model* model = nullptr,
                 const FoundFiles& found = {});

}  // namespace hexrun::cli
