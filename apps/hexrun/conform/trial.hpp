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
};

class Examiner {
 public:
  /// `options` names exactly one device.
  explicit Examiner(const Options& options) : options_(options), runtime_(options.runtime) {}

  Verdict examine(const Case& given);

 private:
  const Options& options_;
  Runtime runtime_;
  std::optional<Session> session_;  ///< The last case's, which keeps the device open for the next.
};

}  // namespace hexrun::cli::conform
