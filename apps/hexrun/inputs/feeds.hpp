// The model's inputs, as --input and --shape give them.
#pragma once

#include "lib/tensors/array.hpp"
#include "options/settings.hpp"

namespace hexrun::cli {

struct InputSettings {
  InputSettings(const Arguments& arguments, const Settings& settings);

  /// Throws HXR_ERROR_USAGE if an option of pre-processing was typed. Call it if there is no
  /// picture.
  void refuse_picture_options() const;

  std::vector<std::string> inputs;
  std::vector<std::string> shapes;
  std::vector<std::string> lods;
  uint64_t seed;
  Json before;                             ///< The pre-processing of a picture, or null.
  std::vector<std::string> picture_flags;  ///< The options that went into `before`.
};

/// There are several variants if --shape is repeated for an input, or has a range.
class Feeds {
 public:
  Feeds(const InputSettings& given, const Runtime& runtime, const Model& model);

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

  /// Throws if there are several variants. Only `bench` cycles through shapes.
  void require_one_variant() const;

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
    Shape lod;  ///< As `pack_lod` gives it.
  };

  std::span<const Feed> required() const { return std::span(feeds_).first(num_required_); }

  size_t index_of(const std::string& name, const Model& model) const;

  /// Returns whether any file was a picture.
  bool bind_files(const InputSettings& given, const Runtime& runtime, const Model& model);
  void bind_shapes(const InputSettings& given, const Model& model);
  void bind_lods(const InputSettings& given, const Model& model);
  void generate(size_t index);

  std::vector<Port> ports_;  ///< The required inputs, and then the optional ones.
  size_t num_required_;
  std::vector<Feed> feeds_;
  uint64_t seed_;
};

}  // namespace hexrun::cli
