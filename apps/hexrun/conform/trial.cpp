#include "conform/trial.hpp"

#include "commands/comparison.hpp"
#include "workload.hpp"

namespace hexrun::cli::conform {
namespace {

/// What a run gave: its outputs, or its error.
struct Answer {
  std::optional<Result> result;
  std::optional<Error> error;
};

std::vector<TensorView> views_of(const Draft& variant) {
  std::vector<TensorView> inputs;
  for (const Draft::Tensor& input : variant.inputs) {
    inputs.push_back(input.array.view());
  }
  return inputs;
}

Answer answer_of(const Session& session, const Draft& variant) {
  try {
    return {.result = session.run(views_of(variant), {.guard = true})};
  } catch (const Error& error) {
    return {.error = error};
  }
}

std::string inputs_of(const Draft& variant) {
  std::vector<std::string> types;
  for (const Draft::Tensor& input : variant.inputs) {
    types.push_back(text(input.array.view()));
  }
  return join(types);
}

/// Empty if the answers agree.
std::string fault_in(const Answer& got, const Answer& wanted, Standard standard,
                     double least_size) {
  if (got.error) {
    return wanted.error && wanted.error->status() == got.error->status() ? "" : got.error->what();
  }
  if (wanted.error) {
    return text("it gives an answer, but ref refuses: ", wanted.error->what());
  }
  for (size_t i = 0; i < wanted.result->size(); ++i) {
    const Port output = (*wanted.result)[i];
    if (const std::string found =
            divergence((*got.result)[i].tensor, output.tensor, standard, least_size);
        !found.empty()) {
      return text("output '", output.name, "': ", found);
    }
  }
  return "";
}

std::vector<Draft> variants_of(const Case& given, uint64_t seed) {
  const std::string identity = text(given.name(), " ", seed);
  std::seed_seq mixer(identity.begin(), identity.end());
  const uint64_t mixed = std::mt19937_64(mixer)();
  std::vector<Draft> variants;
  for (int variant = 0; variant < (given.generator->is_timed ? 1 : Draft::kVariants); ++variant) {
    Draft& draft = variants.emplace_back(mixed, variant);
    draft.output(given.generator->write(draft));
  }
  return variants;
}

/// An input's extent is declared if all the variants agree on it.
std::string to_onnx(std::span<const Draft> variants) {
  const Draft& first = variants[0];
  Sketch sketch{{}, first.nodes, first.outputs, first.constants};
  for (const auto& [name, array] : first.inputs) {
    Shape shape = array.shape;
    for (const Draft& variant : variants) {
      std::ranges::transform(shape, variant.inputs.at(sketch.inputs.size()).array.shape,
                             shape.begin(),
                             [](int64_t a, int64_t b) { return a == b ? a : HXR_UNKNOWN; });
    }
    sketch.inputs.emplace_back(name, array.dtype, shape);
  }
  return sketch.to_onnx();
}

/// Of a node's reason, which may be "A declined: WHY; B declined: WHY".
std::string first_objection(const std::string& reason) {
  constexpr std::string_view kWord = " declined: ";
  const size_t first = reason.find(kWord);
  if (first == std::string::npos) {
    return reason;
  }
  const std::string rest = reason.substr(first + kWord.size());
  const size_t second = rest.find(kWord);
  return rest.substr(0, second != std::string::npos ? rest.rfind("; ", second) : second);
}

/// Nothing if the device runs the case's operator.
std::optional<Verdict> refusal(const Session& session, const std::string& op,
                               const std::string& device) {
  std::optional<Verdict> verdict({"declined", "it is computed when the model loads"});
  const Json explanation = Json::parse(session.explain());
  for (const Json& node : explanation["nodes"]) {
    const std::string objection = first_objection(node["reason"]);
    if (node.contains("after_failure") || objection.starts_with("its worker ")) {
      return Verdict{"failed", node["reason"]};
    }
    if (verdict && (node["op"] == op || node["source_op"] == op)) {
      verdict->detail = objection;
      verdict = node["device"] == device ? std::nullopt : verdict;
    }
  }
  return verdict;
}

/// Each variant in turn, then the first again, and then all at once.
std::string first_fault(const Session& session, const Session& oracle,
                        const std::vector<Draft>& variants, const Options& options) {
  const Standard standard(options, Json::parse(session.explain())["placement"]);
  std::vector<Answer> wanted;
  for (const Draft& variant : variants) {
    if (wanted.emplace_back(answer_of(oracle, variant)).error && !variant.is_last_variant()) {
      return text("ref refuses the case: ", wanted.back().error->what());
    }
  }
  const auto attempt = [&](size_t index, std::string_view how) {
    const std::string fault = fault_in(answer_of(session, variants[index]), wanted[index], standard,
                                       variants[index].least_size);
    return fault.empty() ? fault : text(how, " on ", inputs_of(variants[index]), ": ", fault);
  };
  for (size_t run = 0; run <= variants.size(); ++run) {
    if (std::string fault = attempt(run % variants.size(), text("run ", run + 1)); !fault.empty()) {
      return fault;
    }
  }
  std::vector<std::future<std::string>> together;
  for (size_t index = 0; index < variants.size(); ++index) {
    together.push_back(std::async(std::launch::async, attempt, index, "a concurrent run"));
  }
  for (std::future<std::string>& one : together) {
    if (std::string fault = one.get(); !fault.empty()) {
      return fault;
    }
  }
  return "";
}

double median_of(std::vector<double> times) {
  std::ranges::sort(times);
  return times[times.size() / 2];
}

/// The median milliseconds of each session. They take turns of some length, since the pool's
/// threads need a while to move from one session to another.
std::vector<double> medians_of(const std::vector<Session>& sessions, const Draft& draft) {
  constexpr int kTurns = 5;
  constexpr double kTurnMs = 20;
  const std::vector<TensorView> inputs = views_of(draft);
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

Json Examiner::time(const Model& model, const Draft& draft) const {
  const Json report = Json::parse(session_->run(views_of(draft), {.report = true}).report());
  std::vector<Session> sessions{*session_};
  if (has_cpu_) {
    sessions.emplace_back(model, SessionOptions{.threads = options_.session.threads});
  }
  const std::vector<double> medians = medians_of(sessions, draft);
  Json speed{{"inputs", inputs_of(draft)},
             {"threads", report["threads"]},
             {"macs", report["placement"][0]["macs"]},
             {"ms", medians[0]}};
  if (has_cpu_) {
    speed["cpu_ms"] = medians[1];
  }
  return speed;
}

// One case in four is run with no rewrites and no fusion.
Verdict Examiner::examine(const Case& given) {
  try {
    const std::vector<Draft> variants = variants_of(given, options_.seed);
    const std::string bytes = to_onnx(variants);
    const Model model(runtime_, std::as_bytes(std::span(bytes)));
    SessionOptions settings = options_.session;
    settings.optimize = given.number % 4 != 3;
    session_ = Session(model, settings);
    if (const auto verdict = refusal(*session_, given.generator->op, settings.devices)) {
      return *verdict;
    }
    const Session oracle(model, {.devices = "ref", .threads = settings.threads, .optimize = false});
    const std::string fault = first_fault(*session_, oracle, variants, options_);
    if (!fault.empty() || (settings.isolate && failovers_of(*session_) > 0)) {
      return {"failed", fault.empty() ? "its worker crashed, hung or failed" : fault};
    }
    return {"passed", "", given.generator->is_timed ? time(model, variants[0]) : Json()};
  } catch (const Error& error) {
    return {"failed", error.what()};
  }
}

}  // namespace hexrun::cli::conform
