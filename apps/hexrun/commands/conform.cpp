// `hexrun conform` tests a backend on generated cases, against `ref`. All that opens a device runs
// in a child process, so that a crash or a hang is only a result.
#include <fnmatch.h>

#include <ranges>
#include <set>

#include "commands/command.hpp"
#include "conform/case_runner.hpp"
#include "conform/child_process.hpp"
#include "conform/device_claims.hpp"
#include "conform/junit.hpp"
#include "conform/markdown.hpp"
#include "conform/vendor_cases.hpp"
#include "lib/io/files.hpp"
#include "lib/text/parsing.hpp"
#include "outputs/file_guard.hpp"
#include "stopwatch.hpp"
#include "text/console.hpp"
#include "text/json_text.hpp"
#include "text/progress.hpp"
#include "text/table.hpp"

namespace hexrun::cli {
namespace conform {
namespace {

std::vector<Case> choose_cases(const Generators& generators, const Claims& claims,
                               const ConformSettings& options) {
  std::vector<Case> cases;
  std::vector<std::string> unmatched = options.cases;
  for (const Generator& generator : generators) {
    const bool is_vendors = !generator.folder.empty();
    if (!is_vendors && !claims.whole.contains(generator.op) &&
        !claims.composites.contains(generator.op)) {
      continue;
    }
    const int64_t count = generator.is_timed || is_vendors ? 1 : generator.weight * options.count;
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

/// The command that repeats one case: the same options, but for those that choose cases or outputs.
std::string repeat_command(const Case& one, const std::string& device, const Arguments& arguments) {
  std::vector<std::string> words{
      program_invocation_name, "conform", "--device", device, "--case", one.name()};
  for (const Arguments::Given& given : arguments.given()) {
    const std::string_view flag = given.option->flag;
    if (!given.option->writes && flag != "device" && flag != "case" && flag != "json") {
      words.insert(words.end(), given.words.begin(), given.words.end());
    }
  }
  std::ranges::transform(words, words.begin(), shell_quoted);
  return join(words, " ");
}

/// A driver keeps each kernel that it has compiled, and thousands of cases would fill the memory.
constexpr size_t kCasesPerChild = 100;

/// Children run the cases in order. After a crash or a hang, a new one takes up the next.
Json run_cases(std::span<const Case> cases, const Arguments& arguments,
               const ConformSettings& options, bool has_cpu) {
  Json rows = Json::array();
  Progress progress(text("Testing ", options.session.devices), cases.size());
  std::optional<ChildProcess> child;
  const auto work = [&](const ChildProcess::Send& send) {
    hxr_set_notice_sink([](void*, const char*) {}, nullptr);
    CaseRunner runner(options, has_cpu);
    const size_t share = kCasesPerChild - rows.size() % kCasesPerChild;
    for (const Case& one : cases.subspan(rows.size()) | std::views::take(share)) {
      const Verdict verdict = runner.run(one);
      Json message{{"result", verdict.result}, {"detail", verdict.detail}};
      if (!verdict.speed.is_null()) {
        message["speed"] = verdict.speed;
      }
      if (verdict.result == "waived") {
        message["waiver"] = verdict.waiver;
      }
      if (!verdict.ops.empty()) {
        message["ops"] = verdict.ops;
      }
      send(dump_line(message));
    }
  };
  for (const Case& one : cases) {
    if (rows.size() % kCasesPerChild == 0 || !child->fate().empty()) {
      child.emplace(work);
    }
    const Stopwatch stopwatch;
    const std::optional<std::string> line = child->receive(options.timeout);
    Json row{{"name", one.name()}, {"op", one.generator->op}, {"ms", stopwatch.elapsed_ms()}};
    row.update(line ? Json::parse(*line) : Json{{"result", "failed"}, {"detail", child->fate()}});
    if (row["result"] == "failed") {
      row["repeat"] = repeat_command(one, options.session.devices, arguments);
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
  std::erase_if(rows.get_ref<Json::array_t&>(), [&](const Json& row) {
    return claims.composites.contains(row["op"]) && !taken.contains(row["op"]);
  });
}

/// The operators that the backend claims, and that neither a generator nor a vendor's case covers.
std::set<std::string> untested_among(std::set<std::string> claimed, const Generators& generators,
                                     const Json& rows) {
  std::ranges::for_each(generators, [&](const Generator& one) { claimed.erase(one.op); });
  for (const Json& row : rows) {
    for (const Json& op : row.value("ops", Json::array())) {
      std::erase_if(claimed,
                    [&](const std::string& name) { return name.ends_with(text(".", plain(op))); });
    }
  }
  return claimed;
}

Json waiver_rows(const std::vector<Waiver>& waivers, const Json& rows) {
  Json listed = Json::array();
  for (const Waiver& waiver : waivers) {
    const auto is_its = [&](const Json& row) {
      return row.value("waiver", Json()) == listed.size();
    };
    Json entry = waiver.given;
    entry["waived"] = std::count_if(rows.begin(), rows.end(), is_its);
    listed.push_back(entry);
  }
  return listed;
}

/// A new folder that only this user can read, and that goes with all that it holds.
struct TemporaryFolder {
  TemporaryFolder() {
    std::string name = std::filesystem::temp_directory_path() / "hexrun-XXXXXX";
    usage_if(mkdtemp(name.data()) == nullptr, "cannot make the folder '", name, "'");
    path = name;
  }

  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::filesystem::path path;
};

Outcome judge(const Json& report) {
  const std::string device = report["device"];
  if (report["failed"] > 0) {
    return {report, kMismatch, text(device, " failed ", plain(report["failed"]), " of the cases")};
  }
  if (report["passed"] == 0 && report["waived"] == 0) {
    return {report, kUnsupported, text(device, " took none of the cases, so nothing was tested")};
  }
  return {report};
}

Outcome run_conformance(const Arguments& arguments, const Settings& settings) {
  ConformSettings options(arguments, settings);
  usage_if(options.session.isolate && options.report,
           "--isolate hides stray writes from the guards, so it cannot go with --report");
  guard_files(arguments, settings);
  const Runtime runtime(options.runtime);
  const std::vector<Json> devices = list_devices(runtime, options.timeout);
  const Json device = find_device(devices, options.session.devices);
  const auto cpu = std::ranges::find_if(
      devices, [](const Json& row) { return row["alias"] == "cpu" && row["available"]; });

  options.session.devices = device["name"];
  const Json backend = options.session.devices.substr(0, options.session.devices.find(':'));
  const Json plugin = plugin_of(runtime, backend);
  const Claims claims = claims_of(runtime, backend);
  Generators generators = all_generators();
  for (const std::string& folder : arguments.list("cases-from")) {
    std::ranges::move(vendor_generators(folder), std::back_inserter(generators));
  }
  const TemporaryFolder scratch;
  options.scratch = scratch.path;
  Json rows = run_cases(choose_cases(generators, claims, options), arguments, options,
                        cpu != devices.end());
  drop_unclaimed(rows, claims);

  Json report{
      {"device", device["name"]},
      {"description", device["description"]},
      {"emulated", device["emulated"]},
      {"plugin", plugin},
      {"hexrun", hxr_version()},
      {"cpu", cpu != devices.end() ? (*cpu)["description"] : Json()},
      {"precision", options.session.precision.empty() ? "default" : options.session.precision},
      {"options", options.session.device_options},
      {"selection", options.cases},
      {"count", options.count},
      {"seed", options.seed},
      {"tolerance", options.tolerance ? Json(*options.tolerance) : Json()},
      {"claimed", claims.whole}};
  for (const char* result : {"passed", "declined", "waived", "failed"}) {
    report[result] = std::count_if(rows.begin(), rows.end(),
                                   [&](const Json& row) { return row["result"] == result; });
  }
  report["untested"] = untested_among(claims.whole, generators, rows);
  report["waivers"] = waiver_rows(options.waivers, rows);
  report["cases"] = rows;
  if (options.junit) {
    write_file(*options.junit, {to_junit(report)});
  }
  if (options.report) {
    write_file(*options.report, {to_markdown(report)});
  }
  return judge(report);
}

void print_report(const Json& report) {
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
  const std::vector<std::vector<std::string>> waivers = waiver_table(report);
  Table waived(waivers[0]);
  std::for_each(waivers.begin() + 1, waivers.end(), [&](const auto& row) { waived.add(row); });
  waived.print();
  if (!report["untested"].empty()) {
    print_line(text("Claimed, but with no generator of cases: ", plain(report["untested"])));
  }
  print_line(text(plain(report["device"]), " (", plain(report["description"]),
                  report["emulated"] ? "; emulated" : "", "): ", tally_of(report)));
}

}  // namespace

}  // namespace conform

Command conform_command() {
  return {.name = "conform",
          .bit = kConform,
          .summary = "Test a backend against the reference kernels on generated cases",
          .usage = "--device NAME [OPTIONS]",
          .description =
              "Generates cases for each operator that a backend claims, runs them on its device\n"
              "and on 'ref', the reference kernels, and compares the results. The cases have\n"
              "odd and changing shapes, empty tensors, fused patterns and concurrent runs. A\n"
              "device may decline a case. A wrong answer, a crash or a hang fails, and is\n"
              "printed with the command that repeats it.",
          .example =
              "hexrun conform --device vulkan --report report.md\n"
              "hexrun conform --plugin backend-npu.so --device npu --case 'conv-*'",
          .execute = conform::run_conformance,
          .print = conform::print_report};
}

}  // namespace hexrun::cli
