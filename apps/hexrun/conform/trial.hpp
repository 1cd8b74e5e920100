// Runs one conformance case on a device and on `ref`, and judges it.
#pragma once

#include "conform/generators/generators.hpp"
#include "options.hpp"

namespace hexrun::cli::conform {

struct Case {
  const Generator* generator;
  int64_t number;

  std::string name() const { return text(generator->name, "-", number); }
};

struct Verdict {
  std::string result;  ///< "passed", "declined" or "failed".
  std::string detail;
  Json speed;  ///< Null unless the case was timed.
};

class Examiner {
 public:
  /// `options` names exactly one device.
  Examiner(const Options& options, bool has_cpu)
      : options_(options), has_cpu_(has_cpu), runtime_(options.runtime) {}

  Verdict examine(const Case& given);

 private:
  Json time(const Model& model, const Draft& draft) const;

  const Options& options_;
  bool has_cpu_;  ///< To compare speeds with.
  Runtime runtime_;
  std::optional<Session> session_;  ///< The last case's, which keeps the device open for the next.
};

}  // namespace hexrun::cli::conform
