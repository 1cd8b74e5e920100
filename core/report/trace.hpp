// Gathers where a run's nodes went and what they cost, for `explain` and for a result's report.
#pragma once

#include "run/partition_call.hpp"

namespace hexrun::core {

class Trace {
 public:
  explicit Trace(size_t threads);
  ~Trace();

  /// `facts` has a type for each value's id.
  void add(const Schedule& schedule, const Tensors& facts, const std::vector<Unit>& units);

  /// Nodes that will be placed at the first run.
  void add_pending(const Graph& tail);

  /// Forgets what was added, for a run that starts again.
  void clear();

  std::string explanation() const;
  std::string run_report(bool with_profile) const;

  size_t failovers = 0;

 private:
  class Rows;

  std::unique_ptr<Rows> rows_;
};

}  // namespace hexrun::core
