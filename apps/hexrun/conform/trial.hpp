// Judges a session on some sets of inputs, through every way in which a host runs a backend.
#pragma once

#include "comparison.hpp"
#include "hexrun/hexrun.hpp"
#include "lib/tensors/array.hpp"

namespace hexrun::cli::conform {

/// What a run gave: its outputs, or its error.
struct RunOutcome {
  std::vector<Array> outputs;
  std::optional<Error> error;
};

RunOutcome outcome_of(const std::function<Result()>& run);

struct Sample {
  std::vector<TensorView> inputs;
  RunOutcome wanted;
  double min_scale = 0;  ///< `CaseBuilder` describes these two.
  bool is_quantized = false;
};

/// Each method returns the first fault that it finds, or an empty text.
class Trial {
 public:
  Trial(std::vector<Sample> samples, ErrorBound bound)
      : samples_(std::move(samples)), bound_(bound) {}

  /// Runs each sample in turn, and then the first again, between guards.
  std::string in_turn(const Session& session, std::string_view how = "run") const;

  /// Runs all at once: from several threads, and then with no thread waiting, which uses `submit`.
  std::string overlapping(const Session& session) const;

  /// Feeds inputs from the backend's allocator, leaves outputs on the device, reads those only
  /// after all the runs, and feeds them back where they fit an input.
  std::string in_device_memory(const Session& session) const;

 private:
  std::string judge(const RunOutcome& got, const Sample& sample, std::string_view how) const;
  std::string feed_back(const Session& session, const Result& kept, Sample sample) const;

  std::vector<Sample> samples_;
  ErrorBound bound_;
};

}  // namespace hexrun::cli::conform
