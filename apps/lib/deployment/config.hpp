// A deployment's settings as types. This is the one place where a key of the document becomes an
// option of the public API, for the command, the server and the Python package alike.
#pragma once

#include "hexrun/hexrun.hpp"
#include "lib/text/json.hpp"

namespace hexrun::deploy {

/// One entry of the document's `models`.
struct ModelConfig {
  /// `session`, with the ranges of the calibration file. That file is read only now, because
  /// `hexrun calibrate` may be yet to write it.
  SessionOptions session_options() const;

  std::string name;
  std::string path;
  ModelOptions loading;
  SessionOptions session;
  std::optional<std::string> calibration;
  std::vector<std::map<std::string, Shape>> warm_up;  ///< For each run, the inputs' shapes.

  /// The earlier model on each of whose boxes or regions this one runs.
  std::optional<std::string> each;

  /// The keys of processing stay JSON, since they become attributes of `vision` operators.
  Json before;       ///< The keys of pre-processing, or null if there are none.
  std::string task;  ///< The kind of post-processing, such as "boxes", or empty if there is none.
  Json after;        ///< The keys under `after.TASK`.
};

struct DeploymentConfig {
  /// Whether the deployment turns pictures into answers, and not only tensors into tensors.
  bool has_processing() const;

  std::string name;
  RuntimeOptions runtime;
  SessionOptions processing;  ///< For the sessions that run pre- and post-processing.
  std::vector<ModelConfig> models;
};

/// The document's values must be of the types that the schema gives. A key that is missing leaves
/// the public API's default.
DeploymentConfig config_of(const Json& document);

}  // namespace hexrun::deploy
