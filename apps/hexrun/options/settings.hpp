// Merges the options that have a deployment key into a deployment, and reads that into types.
// Without --config, the deployment is one that holds the model of --model and nothing else.
#pragma once

#include "lib/deployment/config.hpp"
#include "options/arguments.hpp"

namespace hexrun::cli {

struct Settings {
  /// The model of a command that takes one.
  const deploy::ModelConfig& model() const { return deployment.models[selected.at(0)]; }

  std::optional<std::string> file;      ///< The deployment file that was read, if any.
  Json document;                        ///< The merged deployment, as --print-config shows it.
  deploy::DeploymentConfig deployment;  ///< The same, in types.

  /// The indices of the models that the options are for. With a file, --model names the one model
  /// that they are for, or else replaces the path of its only model.
  std::vector<size_t> selected;

  /// Whether `hexrun run` gives the deployment's answers, and not one model's tensors.
  bool gives_answers = false;
};

/// An option wins over the file's key. Throws HXR_ERROR_USAGE.
Settings merge_settings(const Arguments& arguments);

}  // namespace hexrun::cli
