// `hexrun verify` compares a device with `ref` on one model, and finds the first node that
// diverges.
#include "commands/command.hpp"
#include "comparison.hpp"
#include "lib/text/parsing.hpp"
#include "text/console.hpp"
#include "text/json_text.hpp"
#include "text/report_tables.hpp"
#include "workload.hpp"

namespace hexrun::cli {
namespace {

/// Reruns the model with its intermediate tensors fetched, on the device and on `ref`.
class DivergenceSearch {
 public:
  DivergenceSearch(const deploy::ModelConfig& config, const Workload& workload)
      : options_(workload.options),
        model_(workload.runtime, config.path, config.loading),
        inputs_(workload.feeds.variant(0)),
        tensors_(Json::parse(model_.inspect(inputs_))["tensors"]) {}

  /// Also fetches the tensors from `first` up to `end`.
  Result run(SessionOptions settings, size_t first, size_t end) const {
    for (size_t i = first; i < end; ++i) {
      settings.fetches.push_back(tensors_[i]["name"]);
    }
    return Session(model_, settings).run(inputs_);
  }

  SessionOptions reference_options() const {
    return {.devices = "ref",
            .threads = options_.threads,
            .optimize = false,
            .fetches = options_.fetches};
  }

  /// Fetching a tensor keeps its node from being fused. So if the fault goes when all are fetched,
  /// it is a fusion's, and this bisects for the first tensor that is wrong when it alone is
  /// fetched.
  Json first_diverging(size_t outputs, ErrorBound bound) const {
    const Result wanted = run(reference_options(), 0, tensors_.size());
    const auto difference_at = [&](size_t tensor, const Port& got) {
      return divergence(got.tensor, wanted[outputs + tensor].tensor, bound);
    };
    const Result all = run(options_, 0, tensors_.size());
    for (size_t i = 0; i < tensors_.size(); ++i) {
      if (const std::string found = difference_at(i, all[outputs + i]); !found.empty()) {
        return describe(i, found, false);
      }
    }
    Json first;
    for (size_t low = 0, high = tensors_.size(); low < high;) {
      const size_t middle = (low + high) / 2;
      const std::string found = difference_at(middle, run(options_, middle, middle + 1)[outputs]);
      if (found.empty()) {
        low = middle + 1;
      } else {
        high = middle;
        first = describe(middle, found, true);
      }
    }
    return first;
  }

 private:
  Json describe(size_t tensor, const std::string& difference, bool only_when_fused) const {
    Json row = tensors_[tensor];
    row.update({{"difference", difference}, {"only_when_fused", only_when_fused}});
    return row;
  }

  const SessionOptions& options_;
  Model model_;
  std::vector<TensorView> inputs_;
  Json tensors_;
};

/// Whether a name of --device stands for the device of a row of a placement.
bool stands_for(std::string_view name, const std::string& device, const Runtime& runtime) {
  if (device == name || device.starts_with(text(name, ":"))) {
    return true;
  }
  if (name == "cpu" || name == "auto" || name == "default") {
    return device != "ref";  // Whatever else runs was named too.
  }
  // Listing the devices opens them all, so it is left for a name that is no backend's.
  const Json plugins = Json::parse(runtime.report("plugins"));
  for (const Json& plugin : plugins["plugins"]) {
    const Json backend = name.substr(0, name.find(':'));
    if (std::count(plugin["backends"].begin(), plugin["backends"].end(), backend) > 0) {
      return false;
    }
  }
  const Json devices = Json::parse(runtime.report("devices"));
  return std::any_of(devices.begin(), devices.end(), [&](const Json& row) {
    return row["name"] == device && (row["alias"] == name.substr(0, name.find(':')) ||
                                     (name == "gpu" && row["best_gpu"] == true));
  });
}

/// Outputs that match say nothing of a device that left all the nodes to others.
Outcome judge_agreement(const Json& document, const Runtime& runtime, std::string devices) {
  std::ranges::replace(devices, '+', ',');
  const Json& placement = document["placement"];
  const std::vector<std::string_view> names = split(devices, ',');
  std::vector<std::string_view> idle;
  std::ranges::copy_if(names, std::back_inserter(idle), [&](std::string_view name) {
    return std::none_of(placement.begin(), placement.end(), [&](const Json& row) {
      return stands_for(trim(name), row["device"], runtime);
    });
  });
  const std::string message = text("no node ran on ", join(idle, " or "),
                                   ", so it is not verified; 'hexrun explain --nodes' says why");
  if (idle.size() == names.size()) {
    return {document, kUnsupported, message};
  }
  if (!idle.empty()) {
    notice(message);
  }
  return {document};
}

Outcome verify(const Arguments& arguments, const Settings& settings) {
  const Workload workload = load_workload(arguments, settings);
  workload.feeds.require_one_variant();
  const Result got = workload.session.run(workload.feeds.variant(0), {.report = true});
  if (failovers_of(workload.session) > 0) {
    fail(HXR_ERROR_DEVICE, "the run fell back, so there is no result of the device to verify");
  }
  const DivergenceSearch search(settings.model(), workload);
  const Result wanted = search.run(search.reference_options(), 0, 0);

  Json document{{"placement", Json::parse(got.report())["placement"]},
                {"first_diverging", nullptr}};
  const ErrorBound bound(workload.options.precision, document["placement"],
                         arguments.find<double>("tolerance"));
  bool all_match = true;
  for (size_t i = 0; i < got.size(); ++i) {
    const std::string found = divergence(got[i].tensor, wanted[i].tensor, bound);
    document["comparisons"].push_back(
        {{"name", got[i].name}, {"matches", found.empty()}, {"difference", found}});
    all_match = all_match && found.empty();
  }
  if (all_match) {
    return judge_agreement(document, workload.runtime, workload.options.devices);
  }
  const Json& first = document["first_diverging"] = search.first_diverging(got.size(), bound);
  return {document, kMismatch,
          first.is_null()
              ? "the outputs differ from ref's, but not once any intermediate tensor is fetched"
              : text("node '", plain(first["node"]), "' (", plain(first["op"]),
                     ") is the first to diverge from ref")};
}

void print_verification(const Json& document) {
  print_placement(document);
  for (const Json& row : document["comparisons"]) {
    print_line(text("'", plain(row["name"]),
                    row["matches"] ? "' matches ref." : "' differs: ", plain(row["difference"])));
  }
  if (const Json& first = document["first_diverging"]; !first.is_null()) {
    print_line(text("The first wrong tensor is '", plain(first["name"]), "'",
                    first["only_when_fused"] ? ", and only when its node is fused" : "", ": ",
                    plain(first["difference"])));
  }
}

}  // namespace

Command verify_command() {
  return {.name = "verify",
          .bit = kVerify,
          .summary = "Compare a device with the reference kernels on one model",
          .usage = "--model PATH --device LIST [OPTIONS]",
          .description =
              "Runs a model on a device and on 'ref', the reference kernels, and compares the\n"
              "outputs. If they differ, it names the first node that diverges, says whether\n"
              "fusion causes it, and exits with 1.",
          .example = "hexrun verify --model m.onnx --input cat.jpg --device vulkan",
          .execute = verify,
          .print = print_verification};
}

}  // namespace hexrun::cli
