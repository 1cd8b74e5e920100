// What a model's shapes and metadata say about its task, and the usual pre- and post-processing for
// a model that comes with no settings.
#pragma once

#include "lib/deployment/signature.hpp"

namespace hexrun::cli::init {

struct ModelTraits {
  explicit ModelTraits(const Model& model);

  /// "classes", "boxes", "mask", "regions" or "text"; or "" for a model that takes no picture, or
  /// whose output is none of those. A model that another follows must detect boxes or regions.
  std::string likely_task(bool has_follower) const;

  /// Returns an object that has a `before` and an `after`.
  Json usual_settings(const std::string& task) const;

  std::filesystem::path file;
  std::vector<deploy::Signature> inputs;
  deploy::Signature output;
  Shape picture;                                ///< The NCHW shape of its picture, if it takes one.
  std::map<std::string, std::string> metadata;  ///< An ONNX file's metadata_props.
};

}  // namespace hexrun::cli::init
