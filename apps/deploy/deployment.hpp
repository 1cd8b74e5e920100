// Models and their processing, as one function from a picture to an answer. The command, the server
// and the Python package all run this. It is immutable, so any number of threads may call it.
#pragma once

#include "deploy/cutter.hpp"
#include "deploy/stage.hpp"

namespace hexrun::deploy {

class Deployment {
 public:
  /// `config` comes from `read_config` or `checked_config`.
  explicit Deployment(const Json& config, const Cancelled& cancelled = {});

  /// Of a picture's file. The result's one tensor is u8[height, width, 3].
  Result decode(std::string_view file, const Cancelled& cancelled = {}) const;

  Json run(const TensorView& pixels, const Cancelled& cancelled = {}) const;

  /// For a deployment of one model.
  Json run_on_tensors(const std::vector<TensorView>& tensors,
                      const Cancelled& cancelled = {}) const;

  /// A PNG of the picture, with an answer of `run` on it.
  std::string draw(const TensorView& pixels, const Json& answer,
                   const Cancelled& cancelled = {}) const;

  const std::string& name() const { return name_; }
  bool has_processing() const { return tools_.has_value(); }
  const std::vector<Stage>& stages() const { return stages_; }

 private:
  struct Tools {
    explicit Tools(const Vision& vision);

    Decoder decode;
    Cutter cut_out;
    Steps draw;
  };

  const Tools& tools() const;
  Json results_for(const TensorView& pixels, const Cancelled& cancelled) const;
  void add_lines(Json& answer) const;

  std::string name_;
  size_t threads_;
  std::optional<Tools> tools_;
  std::vector<Stage> stages_;
};

}  // namespace hexrun::deploy
