// The model's inputs, as --input and --shape give them.
#pragma once

#include "options.hpp"
#include "tensors/array.hpp"

namespace hexrun::cli {

/// There are several variants if --shape is repeated for an input, or has a range.
class Feeds {
 public:
  Feeds(const Options& options, const Runtime& runtime, const Model& model);

  /// Fills the inputs that were not given with seeded values, where the model leaves at most their
  /// first extent open, which is taken as 1. Returns their descriptions.
  std::vector<std::string> fill_missing();

  /// Calls `describe` with the missing inputs filled. Their shapes are a guess, so if the
  /// model refuses them it is called again without them.
  std::string describe_with_guesses(const std::function<std::string(const Feeds&)>& describe) const;

  bool is_complete() const;

  /// Throws unless every input has been given or filled.
  void require_complete() const;

  size_t num_variants() const;

  /// Each required input's tensor, and then those of the optional inputs up to the last that was
  /// given. One that is missing has no type.
  std::vector<TensorView> variant(size_t index) const;

 private:
  /// All of an input's shapes are views of the start of one array.
  struct Feed {
    std::string name;
    hxr_dtype dtype;
    std::optional<Shape> declared;
    std::vector<Shape> shapes;
    Array elements;
    Shape lod;  ///< Packed.
  };

  std::span<const Feed> required() const { return std::span(feeds_).first(num_required_); }

  size_t index_of(const std::string& name, const Model& model) const;

  /// Returns whether any was a picture.
  bool bind_files(const Options& options, const Runtime& runtime, const Model& model);
  void bind_shapes(const Options& options, const Model& model);
  void bind_lods(const Options& options, const Model& model);
  void generate(size_t index);

  std::vector<Port> ports_;  ///< The required inputs, and then the optional ones.
  size_t num_required_;
  std::vector<Feed> feeds_;
  uint64_t seed_;
};

}  // namespace hexrun::cli
