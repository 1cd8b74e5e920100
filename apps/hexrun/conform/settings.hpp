// The options of `hexrun conform`.
#pragma once

#include <chrono>

#include "conform/waivers.hpp"
#include "options/settings.hpp"

namespace hexrun::cli::conform {

struct ConformSettings {
  ConformSettings(const Arguments& arguments, const Settings& settings)
      : runtime(settings.deployment.runtime),
        session(settings.model().session),
        cases(arguments.list("case")),
        count(arguments.get<int64_t>("count")),
        seed(arguments.get<uint64_t>("seed")),
        timeout(arguments.get<int64_t>("timeout")),
        tolerance(arguments.find<double>("tolerance")),
        junit(arguments.find("junit")),
        report(arguments.find("report")) {
    session.devices = session.devices == "default" ? "cpu" : session.devices;
    if (const std::optional<std::string> file = arguments.find("waivers")) {
      waivers = read_waivers(*file);
    }
  }

  RuntimeOptions runtime;
  SessionOptions session;
  std::vector<std::string> cases;  ///< Patterns of names. If there are none, every case runs.
  int64_t count;
  uint64_t seed;
  std::chrono::seconds timeout;
  std::optional<double> tolerance;
  std::optional<std::string> junit;
  std::optional<std::string> report;
  std::vector<Waiver> waivers;
  std::filesystem::path scratch;  ///< A folder for the packages that cases write.
};

}  // namespace hexrun::cli::conform
