// Tests a backend on generated cases, against `ref`. All that opens a device runs in a child.
#include <fnmatch.h>

#include <set>

#include "commands/commands.hpp"
#include "conform/child.hpp"
#include "conform/junit.hpp"
#include "conform/markdown.hpp"
#include "conform/trial.hpp"
#include "file_guard.hpp"
#include "text/files.hpp"
#include "text/parsing.hpp"
#include "text/progress.hpp"
#include "workload.hpp"

namespace hexrun::cli {
namespace {

using namespace conform;

/// The rows of `hexrun devices`.
std::vector<Json> list_devices(const Runtime& runtime, const Options& options) {
  Child child(
      [&](const Child::Send& send) { send(dump_line(Json::parse(runtime.report("devices")))); });
  const std::optional<std::string> line = child.receive(std::chrono::seconds(options.timeout));
  if (!line) {
    fail(HXR_ERROR_DEVICE, "cannot list the devices: ", child.fate());
  }
  return Json::parse(*line);
}

/// The row that a session would take for this name.
Json find_device(std::vector<Json> rows, const std::string& name) {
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

Json plugin_of(const Runtime& runtime, const Json& backend) {
  const Json plugins = Json::parse(runtime.report("plugins"))["plugins"];
  return *std::find_if(plugins.begin(), plugins.end(), [&](const Json& plugin) {
    return std::count(plugin["backends"].begin(), plugin["backends"].end(), backend) > 0;
  });
}

Claims claims_of(const Runtime& runtime, const Json& backend) {
  Claims claims;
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

std::vector<Case> choose_cases(const Generators& generators, const Claims& claims,
                               const Options& options) {
  std::vector<Case> cases;
  std::vector<std::string> unmatched = options.cases;
  for (const Generator& generator : generators) {
    if (!claims.whole.contains(generator.op) && !claims.composites.contains(generator.op)) {
      continue;
    }
    const int64_t count = generator.is_timed ? 1 : generator.weight * options.count;
    const bool is_usual = !generator.is_timed || options.report;
    for (Case one{&generator, 0}; one.number < count; ++one.number) {
      const auto matches = [&](const std::string& pattern) {
        return fnmatch(pattern.c_str(), one.name().c_str(), 0) == 0;
      };
      if (options.cases.empty() ? is_usual : std::ranges::any_of(options.cases, matches)) {
        cases.push_back(one);
        std::erase_if(unmatched, matches);
      }
    }
  }
  usage_if(!unmatched.empty(), "--case '", join(unmatched, "', '"),
           "': there is no such case for the operators that the device claims; names are like "
           "'conv-0'");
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
  if (!options.precision.empty()) {
    add("--precision", {options.precision});
  }
  add("--device-option", options.session.device_options);
  add("--plugin", options.runtime.plugin_files);
  add("--plugin-dir", options.runtime.plugin_folders);
  if (options.session.threads > 0) {
    add("--threads", {text(options.session.threads)});
  }
  if (options.session.isolate) {
    words.emplace_back("--isolate");
  }
  if (options.tolerance) {
    add("--tolerance", {Json(*options.tolerance).dump()});
  }
  std::ranges::transform(words, words.begin(), shell_quoted);
  return join(words, " ");
}

/// One child runs the cases in order. After a crash or a hang, another takes up the next.
Json run_cases(std::span<const Case> cases, const Options& options, bool has_cpu) {
  Json rows = Json::array();
  Progress progress(text("Testing ", options.session.devices), cases.size());
  std::optional<Child> child;
  const auto work = [&](const Child::Send& send) {
    hxr_set_notice_sink([](void*, const char*) {}, nullptr);
    Examiner examiner(options, has_cpu);
    for (const Case& one : cases.subspan(rows.size())) {
      const Verdict verdict = examiner.examine(one);
      Json message{{"result", verdict.result}, {"detail", verdict.detail}};
      if (!verdict.speed.is_null()) {
        message["speed"] = verdict.speed;
      }
      send(dump_line(message));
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

/// A device that neither claims a composite nor ever takes its lowering has not declined it.
void drop_unclaimed(Json& rows, const Claims& claims) {
  std::set<std::string> taken = claims.whole;
  for (const Json& row : rows) {
    if (row["result"] != "declined") {
      taken.insert(row["op"]);
    }
  }
  std::erase_if(rows.get_ref<Json::array_t&>(),
                [&](const Json& row) { return !taken.contains(row["op"]); });
}

Outcome judge(const Json& report) {
  const std::string device = report["device"];
  if (report["failed"] > 0) {
    return {report, kMismatch, text(device, " failed ", plain(report["failed"]), " of the cases")};
  }
  if (report["passed"] == 0) {
    return {report, kUnsupported, text(device, " took none of the cases, so nothing was tested")};
  }
  return {report};
}

Outcome run_conformance(const Options& given) {
  usage_if(given.session.isolate && given.report,
           "--isolate hides stray writes from the guards, so it cannot go with --report");
  guard_files(given);
  const Runtime runtime(given.runtime);
  const std::vector<Json> devices = list_devices(runtime, given);
  const Json device = find_device(devices, given.session.devices);
  const auto cpu = std::ranges::find_if(
      devices, [](const Json& row) { return row["alias"] == "cpu" && row["available"]; });
  Options options = given;
  options.session.devices = device["name"];
  const Json backend = options.session.devices.substr(0, options.session.devices.find(':'));
  const Json plugin = plugin_of(runtime, backend);
  Claims claims = claims_of(runtime, backend);
  const Generators generators = all_generators();
  Json rows = run_cases(choose_cases(generators, claims, options), options, cpu != devices.end());
  drop_unclaimed(rows, claims);

  Json report{{"device", device["name"]},
              {"description", device["description"]},
              {"emulated", device["emulated"]},
              {"plugin", plugin},
              {"hexrun", hxr_version()},
              {"cpu", cpu != devices.end() ? (*cpu)["description"] : Json()},
              {"precision", options.precision.empty() ? "default" : options.precision},
              {"options", options.session.device_options},
              {"selection", options.cases},
              {"count", options.count},
              {"seed", options.seed},
              {"tolerance", options.tolerance ? Json(*options.tolerance) : Json()},
              {"claimed", claims.whole}};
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
  if (options.report) {
    write_file(*options.report, {to_markdown(report)});
  }
  return judge(report);
}

void print(const Json& report) {
  Table operators({"Operator", ">Passed", ">Declined", ">Failed"});
  for (const auto& [op, count] : count_cases(report)) {
    operators.add({op, text(count.passed), text(count.declined), text(count.failed)});
  }
  operators.print();
  const std::vector<std::vector<std::string>> speeds = speed_rows(report);
  Table layers(speeds[0]);
  std::for_each(speeds.begin() + 1, speeds.end(), [&](const auto& row) { layers.add(row); });
  layers.print();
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
