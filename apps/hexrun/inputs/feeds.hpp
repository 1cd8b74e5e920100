// The model's inputs, as --input and --shape give them.
#pragma once

#include "inputs/tensor_argument.hpp"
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

/// There are several variants if --shape is repeated for an input, or has a range. If some inputs
/// are states, the variants are the steps of a stream, and --input may be repeated too.
class Feeds {
 public:
  Feeds(const InputSettings& given, const Runtime& runtime, const Model& model,
        const std::vector<std::string>& states = {});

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

  /// As `variant`, but without the states. An input that has too few shapes keeps its last.
  std::vector<TensorView> step(size_t index) const;

  /// Whether the last step may be repeated: it is not the end of a range, nor of a list of values.
  bool is_open_ended() const;

  /// The states that were given a value.
  NamedTensors first_states() const;

  /// The files that were found in folders.
  const std::vector<std::filesystem::path>& found_files() const { return found_files_; }

 private:
  struct Feed {
    bool is_missing() const { return shapes.empty() && !is_state; }
    TensorView tensor(size_t index) const;

    std::string name;
    hxr_dtype dtype;
    std::optional<Shape> declared;
    std::vector<Shape> shapes;
    std::vector<Array> arrays;  ///< One for each shape, or one at whose start they all lie.
    Shape lod;                  ///< As `pack_lod` gives it.
    bool is_state = false;
  };

  std::span<const Feed> required() const { return std::span(feeds_).first(num_required_); }

  size_t index_of(const std::string& name, const Model& model) const;

  /// The name of the required input that is not a state, if there is just one.
  std::optional<std::string> only_input() const;

  /// Returns whether any file was a picture.
  bool bind_files(const InputSettings& given, const Runtime& runtime, const Model& model);

  /// The --input arguments of a stream. A folder stands for its files, and if only one input is
  /// not a state, the arguments that have no name are all for it.
  std::vector<NamedArgument> step_arguments(const InputSettings& given);

  void check_counts() const;
  void bind_shapes(const InputSettings& given, const Model& model);
  void bind_lods(const InputSettings& given, const Model& model);
  void generate(size_t index);

  std::vector<Port> ports_;  ///< The required inputs, and then the optional ones.
  size_t num_required_;
  std::vector<Feed> feeds_;
  uint64_t seed_;
  bool is_stream_;
  bool has_range_ = false;
  std::vector<std::filesystem::path> found_files_;
};

}  // namespace hexrun::cli
