// The steps of a stream, which `run` and `bench` take under --state.
#pragma once

#include "workload.hpp"

namespace hexrun::cli {

class Steps {
 public:
  /// The workload must have states, and must outlive this.
  explicit Steps(const Workload& workload);

  /// How many steps the inputs give.
  size_t count() const { return workload_.feeds.num_variants(); }

  /// Whether the inputs have run out. If they are open-ended, they never do.
  bool is_at_end() const { return position_ >= count() && !workload_.feeds.is_open_ended(); }

  /// Goes back to before the first step, where the states have the values that were given.
  void restart();

  /// Takes the next step. Beyond `count`, the last step's inputs are fed again.
  Result take(const RunOptions& options = {});

 private:
  const Workload& workload_;
  Stream stream_;
  size_t position_ = 0;  ///< The number of the next step.
};

}  // namespace hexrun::cli
