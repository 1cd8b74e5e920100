// Runs one conformance case on a device and on `ref`, and judges it.
#pragma once

#include "conform/generators/generators.hpp"
#include "conform/settings.hpp"

namespace hexrun::cli::conform {

struct Case {
  const Generator* generator;
  int64_t number;

  std::string name() const { return text(generator->name, "-", number); }
};

struct Verdict {
  std::string result;  ///< "passed", "declined" or "failed".
  std::string detail;
  Json speed;  ///< It is null unless the case was timed.
};

class CaseRunner {
 public:
  /// `options` names exactly one device.
  CaseRunner(const ConformSettings& options, bool has_cpu)
      : options_(options), has_cpu_(has_cpu), runtime_(options.runtime) {}

  Verdict run(const Case& given);

 private:
  Json time(const Model& model, const CaseBuilder& variant) const;

  const ConformSettings& options_;
  bool has_cpu_;  ///< Whether there is a `cpu` device to compare speeds with.
  Runtime runtime_;
  std::optional<Session> session_;  ///< The last case's, which keeps the device open for the next.
};

}  // namespace hexrun::cli::conform
