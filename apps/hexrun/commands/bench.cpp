// `hexrun bench` times a model. A latency is one whole call of the public API.
#include <fmt/format.h>

#include <atomic>
#include <fstream>
#include <numeric>

#include "commands/command.hpp"
#include "steps.hpp"
#include "stopwatch.hpp"
#include "text/console.hpp"
#include "text/json_text.hpp"
#include "text/report_tables.hpp"
#include "text/table.hpp"
#include "workload.hpp"

namespace hexrun::cli {
namespace {

constexpr size_t kDefaultRuns = 50;
constexpr size_t kProfiledRuns = 15;

/// Reads the kernel's VmHWM, since `getrusage` would inherit the parent's peak.
Json peak_rss_mb() {
  std::ifstream status("/proc/self/status");
  double kilobytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:" && status >> kilobytes) {
      return kilobytes / 1024;
    }
  }
  return {};
}

/// The nearest-rank percentile: the least value that at least this many hundredths of them do not
/// exceed.
double percentile(std::vector<double> values, size_t hundredths) {
  std::ranges::sort(values);
  return values[std::max<size_t>((values.size() * hundredths + 99) / 100, 1) - 1];
}

/// Does `count` runs, from the variant `first`, with `requests` in flight. Returns their latencies.
std::vector<double> timed_runs(const Workload& workload, size_t first, size_t count,
                               int64_t requests) {
  std::vector<double> latencies(count);
  std::atomic<size_t> next = 0;
  const auto client = [&] {
    for (size_t run = next++; run < count; run = next++) {
      const std::vector<TensorView> inputs = workload.feeds.variant(first + run);
      const Stopwatch stopwatch;
      const Result result = workload.session.run(inputs);
      latencies[run] = stopwatch.elapsed_ms();
    }
  };
  std::vector<std::future<void>> others(requests - 1);
  std::ranges::generate(others, [&] { return std::async(std::launch::async, client); });
  client();
  std::ranges::for_each(others, &std::future<void>::get);
  return latencies;
}

/// A stream that has taken all its steps starts again, and takes the first, which may be a prompt.
void wrap_around(Steps& steps) {
  if (steps.is_at_end()) {
    steps.restart();
    steps.take();
  }
}

std::vector<double> timed_steps(Steps& steps, size_t count) {
  std::vector<double> latencies(count);
  for (double& latency : latencies) {
    wrap_around(steps);
    const Stopwatch stopwatch;
    const Result result = steps.take();
    latency = stopwatch.elapsed_ms();
  }
  return latencies;
}

/// A run's report, in which each kernel's time is its median over several runs.
Json median_report(const std::function<Result(const RunOptions&)>& run,
                   const ProfileSettings& profiling, size_t runs) {
  const bool profile = profiling.prints;
  std::vector<Json> reports(profile ? std::min(runs, kProfiledRuns) : 1);
  std::ranges::generate(reports,
                        [&] { return Json::parse(run(profiling.run_options()).report()); });
  // The steps of a stream may take different branches.
  const auto kernels_in = [](const Json& one) { return one.value("profile", Json()).size(); };
  const size_t kernels = kernels_in(reports[0]);
  std::erase_if(reports, [&](const Json& one) { return kernels_in(one) != kernels; });
  for (size_t row = 0; profile && row < reports[0]["profile"].size(); ++row) {
    std::vector<double> times(reports.size());
    std::ranges::transform(reports, times.begin(), [&](const Json& one) {
      return one["profile"].at(row)["ms"].get<double>();
    });
    reports[0]["profile"][row]["ms"] = percentile(times, 50);
  }
  return profiling.finish_report(reports[0]);
}

struct Measurement {
  double first_run_ms;
  std::vector<double> latencies;
  double total_ms;
  Json peak_rss_mb;
  Json failovers;
  Json report;
};

Measurement measure_runs(const Workload& workload, const Arguments& arguments) {
  const auto warmup = arguments.get<size_t>("warmup");
  const auto requests = arguments.get<int64_t>("requests");
  const size_t variants = workload.feeds.num_variants();
  const size_t runs = arguments.find<size_t>("runs").value_or(std::max(variants, kDefaultRuns));
  // The untimed runs come first in the cycle of shapes, so a long range meets no cached shape.
  const double first_run_ms = timed_runs(workload, 0, 1, 1)[0];
  timed_runs(workload, 1, warmup, requests);
  const Stopwatch stopwatch;
  const std::vector<double> latencies = timed_runs(workload, 1 + warmup, runs, requests);
  const double total_ms = stopwatch.elapsed_ms();
  const auto run = [&](const RunOptions& options) {
    return workload.session.run(workload.feeds.variant(0), options);
  };
  return {first_run_ms,
          latencies,
          total_ms,
          peak_rss_mb(),
          failovers_of(workload.session),
          median_report(run, ProfileSettings(arguments), runs)};
}

Measurement measure_steps(const Workload& workload, const Arguments& arguments) {
  Steps steps(workload);
  const size_t runs =
      arguments.find<size_t>("runs").value_or(std::max(steps.count() - 1, kDefaultRuns));
  const double first_run_ms = timed_steps(steps, 1)[0];
  timed_steps(steps, arguments.get<size_t>("warmup"));
  const std::vector<double> latencies = timed_steps(steps, runs);
  const auto run = [&](const RunOptions& options) {
    wrap_around(steps);
    return steps.take(options);
  };
  return {first_run_ms,
          latencies,
          std::reduce(latencies.begin(), latencies.end()),
          peak_rss_mb(),
          failovers_of(workload.session),
          median_report(run, ProfileSettings(arguments), runs)};
}

/// One run's report has only the devices that had that run. Each of those that share gets its row.
void add_shares(Json& document, const Session& session, const std::vector<TensorView>& inputs) {
  if (!Json::parse(session.explain()).contains("shares")) {
    return;
  }
  const Json explanation = Json::parse(session.explain(inputs));
  document["shares"] = explanation["shares"];
  document["placement"] = explanation["placement"];
}

Outcome bench(const Arguments& arguments, const Settings& settings) {
  const Workload workload = load_workload(arguments, settings);
  const auto [first_run_ms, latencies, total_ms, peak_mb, failovers, report] =
      workload.states.empty() ? measure_runs(workload, arguments)
                              : measure_steps(workload, arguments);
  const size_t runs = latencies.size();
  Json document{{"load_ms", workload.load_ms},
                {"first_run_ms", first_run_ms},
                {"latency_ms",
                 {{"min", percentile(latencies, 0)},
                  {"median", percentile(latencies, 50)},
                  {"p99", percentile(latencies, 99)}}},
                {"throughput", 1e3 * static_cast<double>(runs) / total_ms},
                {"peak_rss_mb", peak_mb},
                {"runs", runs},
                {"requests", arguments.get<int64_t>("requests")},
                {"shapes", workload.feeds.num_variants()},
                {"failovers", failovers}};
  document.update(report);
  if (workload.states.empty()) {
    add_shares(document, workload.session, workload.feeds.variant(0));
  }
  return {document};
}

void print_bench(const Json& document) {
  print_profile(document);
  print_placement(document);
  Table shares({"Shared device", ">Runs", ""});
  for (const Json& row : document.value("shares", Json::array())) {
    shares.add({plain(row["device"]), plain(row["runs"]),
                row["in_rotation"] ? "" : "out of the rotation"});
  }
  shares.print();
  const auto figure = [](const Json& value) {
    return value.is_null() ? "?" : fmt::format("{:.3f}", value.get<double>());
  };
  Table table({"", ">", ""});
  table.add({"Load", figure(document["load_ms"]), "ms"});
  table.add({"First run", figure(document["first_run_ms"]), "ms"});
  for (const auto& [name, ms] : document["latency_ms"].items()) {
    table.add({"Latency, " + name, figure(ms), "ms"});
  }
  table.add({"Throughput", figure(document["throughput"]), "runs/s"});
  table.add({"Peak memory", figure(document["peak_rss_mb"]), "MB"});
  if (document["failovers"] > 0) {
    table.add({"Fell back", plain(document["failovers"]), "runs, whose times are among these"});
  }
  print_line(fmt::format("Runs: {}. In flight: {}. Threads: {}. Shapes: {}.",
                         plain(document["runs"]), plain(document["requests"]),
                         plain(document["threads"]), plain(document["shapes"])));
  table.print();
}

}  // namespace

Command bench_command() {
  return {.name = "bench",
          .bit = kBench,
          .summary = "Measure load time, latency, throughput and peak memory",
          .usage = "--model PATH [OPTIONS]",
          .description =
              "Loads a model, runs it once, warms up, and then times many runs. It prints the\n"
              "load time, the first run's time, the least, median and 99th-percentile latency,\n"
              "the throughput and the peak memory. With no --input, the inputs are filled with\n"
              "random values.\n"
              "\n"
              "With --state, each run is the next step of one stream, and a range of shapes goes\n"
              "in order.",
          .example =
              "hexrun bench --model resnet50.onnx --threads 4 --profile\n"
              "hexrun bench --model rec.onnx --shape x=1x3x48x64..320\n"
              "hexrun bench --model lm.onnx --state 'past.*=present.*' --shape ids=1x1 --shape "
              "mask=1x1..99",
          .execute = bench,
          .print = print_bench};
}

}  // namespace hexrun::cli
