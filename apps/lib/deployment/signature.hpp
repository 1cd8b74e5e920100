// The name and the type of a model's input or output, as far as they are known before a run.
#pragma once

#include <optional>

#include "hexrun/hexrun.hpp"
#include "lib/text/json.hpp"

namespace hexrun::deploy {

struct Signature {
  /// The result borrows the shape.
  TensorView type() const;

  std::string name;
  hxr_dtype dtype;
  std::optional<Shape> shape;  ///< There is none if the rank is unknown.
  bool is_optional = false;    ///< True for an input that has a default.
};

Signature signature_of(const Port& port);

/// `rows` is a list of inputs or outputs from the report of `Model::inspect`.
std::vector<Signature> signatures_of(const Json& rows);

/// A shape for each input: the one that is given by its name, or else the model's own, with 1 for
/// each open extent.
std::vector<Shape> complete_shapes(const Model& model, const std::map<std::string, Shape>& given);

/// Writes a package for each set of shapes, as `complete_shapes` fills it in. Returns the report.
std::string compile_at_shapes(const Model& model, const SessionOptions& options,
                              const std::vector<std::map<std::string, Shape>>& sets,
                              const std::string& path);

}  // namespace hexrun::deploy
