// One of a deployment's models, with its processing.
#pragma once

#include "deploy/preparation.hpp"
#include "deploy/reading.hpp"

namespace hexrun::deploy {

/// An input or an output, as far as it is known before a run.
struct Signature {
  TensorView type() const;

  std::string name;
  hxr_dtype dtype;
  std::optional<Shape> shape;
  bool is_optional = false;  ///< Of an input that has a default.
};

/// From a report of `Model::inspect`.
std::vector<Signature> signatures_of(const Json& rows);

/// False in a process that was forked after it had made a stage. oneTBB's threads are then gone,
/// and may have left its locks held.
bool has_thread_pool();

class Stage {
 public:
  /// Loads, compiles and warms up. `vision` is null if the deployment has no processing.
  Stage(const Runtime& runtime, const Vision* vision, const Json& config, const Json& model,
        const Cancelled& cancelled);

  Json run_on_picture(const TensorView& pixels, const Cancelled& cancelled) const;

  /// Leaves out `before`. Coordinates are then those of the first input.
  Json run_on_tensors(const std::vector<TensorView>& tensors, const Cancelled& cancelled) const;

  const Json& settings() const { return settings_; }
  const std::string& name() const { return name_; }
  const std::string& kind() const { return kind_; }  ///< The key of its `after`, or "".
  bool takes_pictures() const { return why_no_pictures_.empty(); }
  const Session& session() const { return *session_; }
  const std::vector<Signature>& inputs() const { return inputs_; }
  const std::vector<Signature>& optional_inputs() const { return optional_inputs_; }
  /// The required ones, and then the optional ones, as a run takes them.
  std::vector<Signature> all_inputs() const;
  const std::vector<Signature>& outputs() const { return outputs_; }

 private:
  void prepare_before(const Vision& vision, const Model& model);
  void prepare_after(const Vision& vision);
  void warm_up(const Model& model, const Json& shapes, const Cancelled& cancelled) const;
  Json answer(const std::vector<TensorView>& tensors, const TensorView& frame,
              const Cancelled& cancelled) const;

  Json settings_;
  std::string name_;
  std::string kind_;
  std::vector<Signature> inputs_;
  std::vector<Signature> optional_inputs_;
  std::vector<Signature> outputs_;
  std::optional<Session> session_;
  std::optional<Preparation> preparation_;
  std::string why_no_pictures_;  ///< With no `before`, that is no fault.
  Reading reading_;
  size_t output_read_ = 0;
  size_t memory_limit_ = 0;
};

}  // namespace hexrun::deploy
