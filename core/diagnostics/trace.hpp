// Gathers where a run's nodes went and what they cost, for `explain` and for a result's report.
#pragma once

#include "runtime/run_context.hpp"

namespace hexrun::core {

class Trace : public RunObserver {
 public:
  explicit Trace(size_t threads);
  ~Trace() override;

  void on_schedule(const Schedule& schedule, const Tensors& types, const Timings& timings) override;
  void on_deferred(const Graph& graph) override;
  void on_failovers(size_t count, const std::string& last_cause) override;
  void on_admitted() override;
  void on_restart() override;
  void on_forecast(const Forecast& forecast) override;
  void on_share(const ShareReport& share) override;

  /// JSON, as `schemas/explain.schema.json` and `result.schema.json` describe it.
  std::string explanation() const;
  std::string run_report(bool with_profile) const;

  bool lists_graphs = false;  ///< Each partition's row then has its graph as text.

 private:
  class Rows;

  std::unique_ptr<Rows> rows_;
  size_t failovers_ = 0;
  std::string last_failover_;
};

}  // namespace hexrun::core
