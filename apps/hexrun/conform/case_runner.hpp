// Runs one conformance case on a device and on `ref`, and judges it.
#pragma once

#include <set>

#include "conform/generators/generators.hpp"
#include "conform/settings.hpp"
#include "conform/trial.hpp"

namespace hexrun::cli::conform {

struct Case {
  const Generator* generator;
  int64_t number;

  std::string name() const { return text(generator->name, "-", number); }
};

struct Verdict {
  std::string result;  ///< "passed", "declined", "waived" or "failed".
  std::string detail;
  Json speed;                 ///< It is null unless the case was timed.
  size_t waiver = 0;          ///< The place of the one that has waived it.
  std::set<std::string> ops;  ///< For a vendor's case: the operators that the device has run.
};

class CaseRunner {
 public:
  /// `options` names exactly one device.
  CaseRunner(const ConformSettings& options, bool has_cpu)
      : options_(options), has_cpu_(has_cpu), runtime_(options.runtime) {}

  Verdict run(const Case& given);

 private:
  Verdict attempt(const Case& given, Omissions omissions);
  Verdict run_generated(const Case& given, Omissions omissions);
  Verdict run_vendors(const Case& given);

  /// Returns nothing if the device takes the case.
  std::optional<Verdict> judge_placement(const std::string& op,
                                         const std::vector<TensorView>& inputs) const;

  Verdict try_all_ways(const Case& given, const Model& model, const SessionOptions& settings,
                       const std::vector<Sample>& samples) const;
  std::string fault_from_package(const Model& model, const SessionOptions& settings,
                                 const std::vector<Sample>& samples, ErrorBound bound) const;
  Json time(const Model& model, const CaseBuilder& variant) const;

  const ConformSettings& options_;
  bool has_cpu_;  ///< Whether there is a `cpu` device to compare speeds with.
  Runtime runtime_;
  std::optional<Session> session_;  ///< The last case's, which keeps the device open for the next.
};

}  // namespace hexrun::cli::conform
