#include "conform/case_runner.hpp"

#include "comparison.hpp"
#include "conform/vendor_cases.hpp"
#include "stopwatch.hpp"
#include "text/json_text.hpp"

namespace hexrun::cli::conform {
namespace {

std::vector<TensorView> views_of(const CaseBuilder& variant) {
  std::vector<TensorView> inputs;
  for (const CaseBuilder::Tensor& input : variant.inputs) {
    inputs.push_back(input.array.view());
  }
  return inputs;
}

std::vector<CaseBuilder> variants_of(const Case& given, uint64_t seed, Omissions omissions) {
  const std::string identity = text(given.name(), " ", seed);
  std::seed_seq mixer(identity.begin(), identity.end());
  const uint64_t mixed = std::mt19937_64(mixer)();
  std::vector<CaseBuilder> variants;
  for (int variant = 0; variant < (given.generator->is_timed ? 1 : CaseBuilder::kVariants);
       ++variant) {
    CaseBuilder& builder = variants.emplace_back(mixed, variant, omissions);
    builder.output(given.generator->write(builder));
  }
  return variants;
}

/// An input's extent is declared if all the variants agree on it, and is otherwise dynamic.
std::vector<Shape> declared_shapes(std::span<const CaseBuilder> variants) {
  std::vector<Shape> shapes;
  for (size_t index = 0; index < variants[0].inputs.size(); ++index) {
    Shape& shape = shapes.emplace_back(variants[0].inputs[index].array.shape);
    for (const CaseBuilder& variant : variants) {
      std::ranges::transform(shape, variant.inputs.at(index).array.shape, shape.begin(),
                             [](int64_t a, int64_t b) { return a == b ? a : HXR_UNKNOWN; });
    }
  }
  return shapes;
}

/// Whether a device failed to compile the node, or failed while it was asked about it.
bool has_device_failed(const Json& node) {
  const Json& refusals = node["refusals"];
  return node.contains("after_failure") ||
         std::any_of(refusals.begin(), refusals.end(),
                     [](const Json& one) { return one["failed"].get<bool>(); });
}

/// Returns nothing if the device runs the operator, or any node if `op` is empty. The device is the
/// first to be offered each node, so the first refusal is its own.
std::optional<Verdict> verdict_of_placement(const Json& explanation, const std::string& op,
                                            const std::string& device) {
  std::optional<Verdict> verdict(
      {"declined", "the node is folded into a constant when the model loads"});
  for (const Json& node : explanation["nodes"]) {
    if (has_device_failed(node)) {
      return Verdict{"failed", node["reason"]};
    }
    // A quantised operator that the device declines stays as it was written.
    if (verdict && op.starts_with("int8.") && !node["refusals"].empty() &&
        op.ends_with(text(".", plain(node["source_op"])))) {
      verdict->detail = node["refusals"][0]["reason"];
    }
    if (verdict && (op.empty() || node["op"] == op || node["source_op"] == op)) {
      verdict->detail = node["refusals"].empty() ? node["reason"] : node["refusals"][0]["reason"];
      verdict = node["device"] == device ? std::nullopt : verdict;
    }
  }
  return verdict;
}

/// A device may decline some shapes, but must lose no request.
std::string fault_in_history(const Session& session, bool is_isolated) {
  const Json history = Json::parse(session.explain());
  const std::string cause = history["failovers"] > 0 ? history["last_failover"] : "";
  const bool is_refusal = !is_isolated && cause.find("' declined: ") != std::string::npos;
  return cause.empty() || is_refusal ? "" : text("a run fell back: ", cause);
}

bool has_nan(const Array& array) {
  return std::ranges::any_of(to_doubles(array.view()), [](double one) { return std::isnan(one); });
}

double median_of(std::vector<double> times) {
  std::ranges::sort(times);
  return times[times.size() / 2];
}

/// The median milliseconds of each session. They take turns of some length, since the pool's
/// threads need a while to move from one session to another.
std::vector<double> medians_of(const std::vector<Session>& sessions, const CaseBuilder& variant) {
  constexpr int kTurns = 5;
  constexpr double kTurnMs = 20;
  const std::vector<TensorView> inputs = views_of(variant);
  std::vector<std::vector<double>> times(sessions.size());
  for (size_t turn = 0; turn < kTurns * sessions.size(); ++turn) {
    const size_t index = turn % sessions.size();
    for (const Stopwatch whole; whole.elapsed_ms() < kTurnMs || times[index].empty();) {
      const Stopwatch one;
      sessions[index].run(inputs);
      times[index].push_back(one.elapsed_ms());
    }
  }
  std::vector<double> medians(sessions.size());
  std::ranges::transform(times, medians.begin(), median_of);
  return medians;
}

}  // namespace

Json CaseRunner::time(const Model& model, const CaseBuilder& variant) const {
  const Json report = Json::parse(session_->run(views_of(variant), {.report = true}).report());
  std::vector<Session> sessions{*session_};
  if (has_cpu_) {
    sessions.emplace_back(model, SessionOptions{.threads = options_.session.threads});
  }
  const std::vector<double> medians = medians_of(sessions, variant);
  Json speed{{"inputs", join(views_of(variant))},
             {"threads", report["threads"]},
             {"macs", report["placement"][0]["macs"]},
             {"ms", medians[0]}};
  if (has_cpu_) {
    speed["cpu_ms"] = medians[1];
  }
  return speed;
}

// A device that needs fixed shapes takes nothing until it is shown some.
std::optional<Verdict> CaseRunner::judge_placement(const std::string& op,
                                                   const std::vector<TensorView>& inputs) const {
  const std::string& device = options_.session.devices;
  std::optional<Verdict> verdict =
      verdict_of_placement(Json::parse(session_->explain()), op, device);
  if (verdict && verdict->result == "declined") {
    verdict = verdict_of_placement(Json::parse(session_->explain(inputs)), op, device);
  }
  return verdict;
}

std::string CaseRunner::fault_from_package(const Model& model, const SessionOptions& settings,
                                           const std::vector<Sample>& samples,
                                           ErrorBound bound) const {
  std::vector<Sample> valid;
  std::vector<std::vector<TensorView>> shapes;
  for (const Sample& sample : samples | std::views::take(2)) {
    shapes.push_back(valid.emplace_back(sample).inputs);
  }
  const std::filesystem::path file = options_.scratch / "case.hexrun";
  compile(model, settings, shapes, file);
  return Trial(valid, bound)
      .in_turn(Session(Model(runtime_, file), settings), "from a package, run");
}

// One case in three also goes through a package, since that compiles it twice more.
Verdict CaseRunner::try_all_ways(const Case& given, const Model& model,
                                 const SessionOptions& settings,
                                 const std::vector<Sample>& samples) const {
  const Session& session = *session_;
  const Json placement = Json::parse(session.explain())["placement"];
  const ErrorBound bound(settings.precision, placement, options_.tolerance);
  const Trial trial(samples, bound);
  std::string fault = trial.in_turn(session);
  fault = fault.empty() ? trial.overlapping(session) : fault;
  fault = fault.empty() ? trial.in_device_memory(session) : fault;
  fault = fault.empty() ? fault_in_history(session, settings.isolate) : fault;
  if (fault.empty() && given.number % 3 == 0 && !given.generator->is_timed && !settings.isolate) {
    fault = fault_from_package(model, settings, samples, bound);
  }
  if (!fault.empty()) {
    return {"failed", fault};
  }
  // If the device refuses even the first shapes, then the next one has been tested in its place.
  const std::string op = given.generator->folder.empty() ? given.generator->op : "";
  const bool has_refused = Json::parse(session.explain())["failovers"] > 0;
  const auto verdict = has_refused
                           ? verdict_of_placement(Json::parse(session.explain(samples[0].inputs)),
                                                  op, settings.devices)
                           : std::nullopt;
  return verdict.value_or(Verdict{"passed"});
}

// One case in four is run with no rewrites and no fusion. The quantised operators need the
// rewrites.
Verdict CaseRunner::run_generated(const Case& given, Omissions omissions) {
  const std::vector<CaseBuilder> variants = variants_of(given, options_.seed, omissions);
  const Model model = variants[0].graph(declared_shapes(variants)).build(runtime_);
  SessionOptions settings = options_.session;
  settings.optimize = given.number % 4 != 3 || variants[0].is_quantized;
  session_ = Session(model, settings);
  if (const auto verdict = judge_placement(given.generator->op, views_of(variants[0]))) {
    return *verdict;
  }
  const Session reference(model,
                          {.devices = "ref", .threads = settings.threads, .optimize = false});
  std::vector<Sample> samples;
  for (const CaseBuilder& variant : variants) {
    const std::vector<TensorView> inputs = views_of(variant);
    samples.push_back({inputs, outcome_of([&] { return reference.run(inputs, {.guard = true}); }),
                       variant.min_scale, variant.is_quantized});
    if (const auto& error = samples.back().wanted.error; error && !variant.is_last_variant()) {
      return {"failed", text("ref refuses the case: ", error->what())};
    }
    // A mean of nothing makes a NaN of its own.
    if (omissions.nan && samples.size() > 1 &&
        std::ranges::any_of(samples.back().wanted.outputs, has_nan)) {
      samples.pop_back();
    }
  }
  Verdict verdict = try_all_ways(given, model, settings, samples);
  if (verdict.result == "passed" && given.generator->is_timed) {
    verdict.speed = time(model, variants[0]);
  }
  return verdict;
}

Verdict CaseRunner::run_vendors(const Case& given) {
  const std::filesystem::path& folder = given.generator->folder;
  const std::vector<DataSet> sets = read_data_sets(folder, runtime_);
  std::vector<Sample> samples;
  for (const DataSet& set : sets) {
    Sample& sample = samples.emplace_back(Sample{.wanted = {set.outputs}});
    std::ranges::transform(set.inputs, std::back_inserter(sample.inputs), &Array::view);
  }
  const Model model(runtime_, folder);
  session_ = Session(model, options_.session);
  if (const auto verdict = judge_placement("", samples.at(0).inputs)) {
    return *verdict;
  }
  Verdict verdict = try_all_ways(given, model, options_.session, samples);
  const Json explanation = Json::parse(session_->explain());
  for (const Json& node : explanation["nodes"]) {
    if (node["device"] == options_.session.devices) {
      verdict.ops.insert(node["op"].get<std::string>());
    }
  }
  return verdict;
}

Verdict CaseRunner::attempt(const Case& given, Omissions omissions) {
  try {
    return given.generator->folder.empty() ? run_generated(given, omissions) : run_vendors(given);
  } catch (const Error& error) {
    return {"failed", error.what()};
  }
}

Verdict CaseRunner::run(const Case& given) {
  Verdict verdict = attempt(given, {});
  for (size_t index = 0; index < options_.waivers.size() && verdict.result == "failed"; ++index) {
    const Waiver& waiver = options_.waivers[index];
    if (waiver.covers(given.name()) &&
        (!waiver.without || attempt(given, *waiver.without).result == "passed")) {
      verdict.result = "waived";
      verdict.waiver = index;
    }
  }
  return verdict;
}

}  // namespace hexrun::cli::conform
