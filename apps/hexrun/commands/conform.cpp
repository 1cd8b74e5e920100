// Tests a backend on generated cases, against `ref`. All that opens a device runs in a child.
#include <fnmatch.h>

#include <set>

#include "commands/commands.hpp"
#include "conform/child.hpp"
#include "conform/junit.hpp"
#include "conform/trial.hpp"
#include "text/files.hpp"
#include "text/parsing.hpp"
#include "text/progress.hpp"
#include "workload.hpp"

namespace hexrun::cli {
namespace {

using namespace conform;

std::string line_of(const Json& message) {
  return message.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// The row of `hexrun devices` that a session would take for this name.
Json find_device(const Options& options) {
  const std::string& name = options.session.devices;
  Child child([&](const Child::Send& send) {
    send(line_of(Json::parse(Runtime(options.runtime).report("devices"))));
  });
  const std::optional<std::string> line = child.receive(std::chrono::seconds(options.timeout));
  if (!line) {
    fail(HXR_ERROR_DEVICE, "cannot list the devices: ", child.fate());
  }
  std::vector<Json> rows = Json::parse(*line);
  std::erase_if(rows, [&](const Json& row) {
    return row["name"] != name && row["alias"] != name &&
           !plain(row["name"]).starts_with(name + ":");
  });
  if (rows.empty()) {
    fail(HXR_ERROR_DEVICE, "there is no device '", name,
         "'; conform takes one. See 'hexrun devices'.");
  }
  Json best = std::ranges::min(rows, {}, [](const Json& row) {
    return std::pair(row["available"] == false, row["emulated"] == true);
  });
  if (best["available"] == false) {
    fail(HXR_ERROR_DEVICE, "the device '", plain(best["name"]),
         "' is not available: ", plain(best["reason"]));
  }
  return best;
}

struct Claims {
  std::set<std::string> whole;
  std::set<std::string> composites;  ///< Any backend may take these as their lowerings.
};

Claims claims_of(const Runtime& runtime, const std::string& device) {
  Claims claims;
  const Json backend = device.substr(0, device.find(':'));
  for (const Json& op : Json::parse(runtime.report("ops"))) {
    const std::string name = op["domain"] == "base"
                                 ? plain(op["name"])
                                 : text(plain(op["domain"]), ".", plain(op["name"]));
    if (std::count(op["backends"].begin(), op["backends"].end(), backend) > 0) {
      claims.whole.insert(name);
    } else if (op["kind"] == "composite") {
      claims.composites.insert(name);
    }
  }
  return claims;
}

Generators all_generators() {
  Generators all;
  for (const auto family :
       {elementwise_generators, movement_generators, indexing_generators, reduction_generators,
        window_generators, product_generators, pattern_generators}) {
    std::ranges::move(family(), std::back_inserter(all));
  }
  return all;
}

std::vector<Case> choose_cases(const Generators& generators, const Claims& claims,
                               const Options& options) {
  std::vector<Case> cases;
  for (const Generator& generator : generators) {
    const bool is_claimed =
        claims.whole.contains(generator.op) || claims.composites.contains(generator.op);
    for (Case one{&generator, 0}; is_claimed && one.number < generator.weight * options.count;
         ++one.number) {
      const auto matches = [&](const std::string& pattern) {
        return fnmatch(pattern.c_str(), one.name().c_str(), 0) == 0;
      };
      if (options.cases.empty() || std::ranges::any_of(options.cases, matches)) {
        cases.push_back(one);
      }
    }
  }
  usage_if(
      cases.empty(),
      "there is no such case for the operators that the device claims; names are like 'conv-0'");
  return cases;
}

/// The command as it was given, for this case alone.
std::string repeating(const Case& one, const Options& options) {
  std::vector<std::string> words{program_invocation_name, "conform", "--device",
                                 options.session.devices, "--case",  one.name()};
  const auto add = [&](const char* option, const std::vector<std::string>& values) {
    for (const std::string& value : values) {
      words.insert(words.end(), {option, value});
    }
  };
  add("--count", {text(options.count)});
  add("--seed", {text(options.seed)});
  add("--precision", {options.session.precision});
  add("--device-option", options.session.device_options);
  add("--plugin", options.runtime.plugin_files);
  add("--plugin-dir", options.runtime.plugin_folders);
  if (options.session.threads > 0) {
    add("--threads", {text(options.session.threads)});
  }
  if (options.tolerance) {
    add("--tolerance", {Json(*options.tolerance).dump()});
  }
  std::ranges::transform(words, words.begin(), shell_quoted);
  return join(words, " ");
}

/// One child runs the cases in order. After a crash or a hang, another takes up the next.
Json run_cases(std::span<const Case> cases, const Options& options) {
  Json rows = Json::array();
  Progress progress(text("Testing ", options.session.devices), cases.size());
  std::optional<Child> child;
  const auto work = [&](const Child::Send& send) {
    hxr_set_log_sink([](void*, hxr_log_level, const char*) {}, nullptr);
    Examiner examiner(options);
    for (const Case& one : cases.subspan(rows.size())) {
      const auto [result, detail] = examiner.examine(one);
      send(line_of({{"result", result}, {"detail", detail}}));
    }
  };
  for (const Case& one : cases) {
    if (!child || !child->fate().empty()) {
      child.emplace(work);
    }
    const Stopwatch stopwatch;
    const std::optional<std::string> line = child->receive(std::chrono::seconds(options.timeout));
    Json row{{"name", one.name()}, {"op", one.generator->op}, {"ms", stopwatch.elapsed_ms()}};
    row.update(line ? Json::parse(*line) : Json{{"result", "failed"}, {"detail", child->fate()}});
    if (row["result"] == "failed") {
      row["repeat"] = repeating(one, options);
    }
    rows.push_back(row);
    progress.advance();
  }
  return rows;
}

Outcome run_conformance(const Options& given) {
  const Runtime runtime(given.runtime);
  const Json device = find_device(given);
  Options options = given;
  options.session.devices = device["name"];
  Claims claims = claims_of(runtime, options.session.devices);
  const Generators generators = all_generators();
  const Json rows = run_cases(choose_cases(generators, claims, options), options);

  Json report{{"device", device["name"]},
              {"description", device["description"]},
              {"emulated", device["emulated"]},
              {"precision", options.session.precision},
              {"seed", options.seed}};
  for (const char* result : {"passed", "declined", "failed"}) {
    report[result] = std::count_if(rows.begin(), rows.end(),
                                   [&](const Json& row) { return row["result"] == result; });
  }
  std::ranges::for_each(generators, [&](const Generator& one) { claims.whole.erase(one.op); });
  report["untested"] = claims.whole;
  report["cases"] = rows;
  if (options.junit) {
    write_file(*options.junit, {to_junit(report)});
  }
  return {report, report["failed"] == 0 ? kDone : kMismatch,
          text(options.session.devices, " failed ", plain(report["failed"]), " of the cases")};
}

void print(const Json& report) {
  std::map<std::string, std::map<std::string, int>> counts;
  for (const Json& row : report["cases"]) {
    ++counts[row["op"]][row["result"]];
  }
  Table table({"Operator", ">Passed", ">Declined", ">Failed"});
  for (auto& [op, results] : counts) {
    table.add({op, text(results["passed"]), text(results["declined"]), text(results["failed"])});
  }
  table.print();
  for (const Json& row : report["cases"]) {
    if (row["result"] == "failed") {
      print_line(text("FAILED ", plain(row["name"]), ": ", plain(row["detail"]), "\n  ",
                      plain(row["repeat"])));
    }
  }
  if (!report["untested"].empty()) {
    print_line(text("Claimed, but with no generator of cases: ", plain(report["untested"])));
  }
  print_line(text(plain(report["device"]), " (", plain(report["description"]),
                  report["emulated"] ? "; emulated" : "", "): ", plain(report["passed"]),
                  " passed, ", plain(report["declined"]), " declined, ", plain(report["failed"]),
                  " failed"));
}

}  // namespace

Command conform_command() {
  return {"conform", "Test a device on generated cases, against ref",
          kSessionOptions | kConformOptions | kToleranceOption, run_conformance, print};
}

}  // namespace hexrun::cli
