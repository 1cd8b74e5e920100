// The usual processing for a model that comes with no settings.
#pragma once

#include "deploy/stage.hpp"

namespace hexrun::cli {

struct ModelFacts {
  explicit ModelFacts(const Model& model);

  /// "classes", "boxes", "mask", "regions" or "text"; or "" for a model that takes no picture, or
  /// whose output is none of those. One that has a follower must find places.
  std::string likely_task(bool has_follower) const;

  /// A `before` and an `after`.
  Json usual_settings(const std::string& task) const;

  std::filesystem::path file;
  std::vector<deploy::Signature> inputs;
  deploy::Signature output;
  Shape picture;                                ///< Its input's shape; empty if there is none.
  std::map<std::string, std::string> metadata;  ///< Of an ONNX file.
};

}  // namespace hexrun::cli
