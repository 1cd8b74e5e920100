#include "package/compiler.hpp"

#include "base/deferred_exception.hpp"
#include "base/log.hpp"
#include "diagnostics/json.hpp"
#include "internal/whole_file.hpp"
#include "ir/graph_copier.hpp"
#include "package/writer.hpp"
#include "partition/schedule.hpp"
#include "runners/buckets.hpp"
#include "runners/compilation.hpp"
#include "runners/fixed_shapes.hpp"
#include "runtime/stage_plan.hpp"
#include "session/ports.hpp"

namespace hexrun::core {
namespace package {
namespace {

/// Returns the sets of types of the graph's inputs that are wholly known, each once. With buckets,
/// each set is there for every bucket.
std::vector<Tensors> complete_shapes(const Model& model, std::vector<Tensors> given,
                                     const std::set<int64_t>& buckets) {
  if (given.empty()) {
    Tensors& own = given.emplace_back();
    for (size_t port = 0; port < model.ports.size(); ++port) {
      const Tensor& type = model.declared(port);
      own.push_back(type.rank > 0 && !is_known(type.dims[0]) ? type.with_extent(0, 1) : type);
    }
  }
  std::map<std::string, Tensors> by_text;
  for (const Tensors& ports : given) {
    for (const int64_t bucket : buckets.empty() ? std::set<int64_t>{0} : buckets) {
      Tensors types = model.graph->input_types();
      for (size_t port = 0; port < ports.size(); ++port) {
        Tensor& type = types[model.ports[port]];
        require(fits(ports[port], type), "input '", model.input(port).name(),
                "': the tensor is given as ", ports[port], ", but the model needs ", type);
        const bool takes_bucket = bucket > 0 && type.rank > 0 && !is_known(type.dims[0]);
        type = takes_bucket ? ports[port].with_extent(0, bucket) : ports[port];
      }
      if (std::ranges::all_of(types, &Tensor::has_shape)) {
        by_text.emplace(join(types), types);
      }
    }
  }
  const auto sets = by_text | std::views::values;
  return {sets.begin(), sets.end()};
}

/// Has the devices plan the first stage at these shapes, so that what they look up and store in
/// their caches goes into the package.
void plan_once(const Schedule& schedule, const Tensors& inputs) {
  const auto is_absent = [](const Partition& partition) { return partition.device->is_absent(); };
  if (schedule.stages.empty() || std::ranges::any_of(schedule.partitions, is_absent)) {
    return;
  }
  Tensors types = static_types(*schedule.graph);
  for (size_t i = 0; i < inputs.size(); ++i) {
    types[schedule.graph->inputs()[i]->id()] = inputs[i];
  }
  for (const Stage& stage : schedule.stages) {
    const auto needs_run = [&](const Stage::Input& input) {
      const Tensor& type = types[input.value->id()];
      return !type.has_shape() || (input.by_value && !type.has_elements());
    };
    if (std::ranges::any_of(stage.inputs, needs_run)) {
      return;
    }
    infer_stage(stage, Tensors(types), types);
    if (const auto refusal = instantiate_stage(schedule, stage, types).refusal) {
      notice(refusal->what());
    }
  }
}

class Compiler {
 public:
  Compiler(const CompileOptions& options, int file) : options_(options), writer_(file) {}

  /// `general` has been lowered. Where fixed shapes bring more of it to the listed devices, those
  /// are compiled in its place. An accelerator's blobs may gain by them too, so it gets both.
  void add_model(std::unique_ptr<Graph> general, const std::vector<Tensors>& shapes) {
    const Graph& source = *variants_.emplace_back(std::move(general)).graph;
    const Survey open = survey_of(source, {}, options_);
    const auto saves = [](const Device& device) {
      return !device.is_fallback() && device.backend->save != nullptr;
    };
    const bool may_specialize = std::ranges::any_of(options_.devices, saves) &&
                                !std::ranges::all_of(source.input_types(), &Tensor::has_shape);
    bool needs_general = shapes.empty();
    std::vector<Tensors> others;
    for (const Tensors& types : shapes) {
      const bool gains =
          open.has_open_refusal && survey_of(source, types, options_).offloaded > open.offloaded;
      needs_general = needs_general || !gains;
      if (gains || may_specialize) {
        Variant& fixed = variants_.emplace_back(clone(source, types));
        lower_and_optimize(*fixed.graph, *options_.registry, options_.passes);
        compile(fixed, {types});
      } else {
        others.push_back(types);
      }
    }
    if (open.has_open_refusal && shapes.empty()) {
      notice("a device declines nodes whose extents are open; give the inputs' shapes to fix them");
    }
    if (needs_general) {
      compile(variants_[0], others);
    }
  }

  Json finish(const PackageSettings& settings) {
    std::vector<Draft> drafts;
    for (Variant& variant : variants_) {
      drafts.push_back(variant.draft.message(VariantField::kGraph, writer_.encode(*variant.graph)));
    }
    writer_.finish(settings, options_.devices, drafts);
    return {{"bytes", writer_.size()},
            {"cache_entries", settings.cache->entries.size()},
            {"graphs", rows_}};
  }

 private:
  struct Variant {
    std::unique_ptr<Graph> graph;
    Draft draft = Draft();
  };

  size_t place_of(const Device* device) const { return device - options_.devices.data(); }

  /// It takes the very path that a session of the package will take.
  void compile(Variant& variant, const std::vector<Tensors>& shapes) {
    std::unique_ptr<Graph> graph = clone(*variant.graph);
    graph->prebuilt = std::make_shared<Prebuilt>();
    std::ranges::for_each(graph->nodes(), [](Node& node) { node.pin.clear(); });
    SplitGraph split = run_passes(std::move(graph), *options_.registry, options_.passes, 0);
    if (!split.deferred.empty() && !std::exchange(has_deferred_, true)) {
      notice("branches, loops and what follows them are stored, but are compiled at the first run");
    }
    Shape placement(std::ssize(split.prefix->nodes()), Prebuilt::kNoDevice);
    const Schedule schedule =
        make_schedule(std::move(split.prefix), options_.rules(), {}, [&](const Partition& part) {
          if (part.device->backend->save != nullptr) {
            variant.draft.message(VariantField::kBlobs,
                                  writer_.save_blob(part, place_of(part.device)));
          }
        });
    for (const auto& [node, assignment] : schedule.placement) {
      if (!assignment.is_border) {
        placement[assignment.origin] = static_cast<int64_t>(place_of(assignment.device));
      }
    }
    variant.draft.number(VariantField::kIsCompiled, 1)
        .integers(VariantField::kPlacement, placement);
    std::ranges::for_each(shapes, [&](const Tensors& types) { plan_once(schedule, types); });
    rows_.push_back(describe_graph(schedule));
  }

  Json describe_graph(const Schedule& schedule) const {
    Json row{{"inputs", Json::array()}, {"placement", Json::array()}};
    for (const Value* input : schedule.graph->inputs()) {
      row["inputs"].push_back(describe(input->name(), input->known));
    }
    for (const Device& device : options_.devices) {
      size_t partitions = 0;
      size_t nodes = 0;
      for (const Partition& partition : schedule.partitions) {
        partitions += partition.device == &device ? 1 : 0;
        nodes += partition.device == &device ? partition.nodes.size() : 0;
      }
      if (partitions > 0) {
        row["placement"].push_back({{"device", device.name()},
                                    {"target", device.target.details},
                                    {"absent", device.is_absent()},
                                    {"partitions", partitions},
                                    {"nodes", nodes},
                                    {"has_blobs", device.backend->save != nullptr}});
      }
    }
    return row;
  }

  const CompileOptions& options_;
  Writer writer_;
  std::deque<Variant> variants_;  ///< The general one is first.
  Json rows_ = Json::array();
  bool has_deferred_ = false;
};

/// A link is written through.
std::filesystem::path file_to_replace(const std::filesystem::path& path) {
  std::error_code failure;
  const auto status = std::filesystem::status(path, failure);
  if (!std::filesystem::exists(status)) {
    return path;
  }
  if (!std::filesystem::is_regular_file(status)) {
    fail(HXR_ERROR_USAGE, "cannot write '", path.string(), "': a package needs a regular file");
  }
  return std::filesystem::canonical(path);
}

PackageSettings settings_of(const RunnerOptions& options, const Ports& ports) {
  const PassOptions& passes = options.compile.passes;
  PackageSettings settings{.devices = options.devices.names,
                           .device_options = options.devices.options,
                           .precision = options.devices.precision,
                           .optimize = passes.optimize,
                           .buckets = {options.buckets.begin(), options.buckets.end()},
                           .node_pins = passes.pins.nodes,
                           .operator_pins = passes.pins.operators,
                           .ranges = passes.int8.value_or(Ranges())};
  settings.cache->is_recording = true;
  for (const Ports::Port& output : ports.outputs()) {
    if (output.lod_index) {
      settings.output_lods[output.index] = *output.lod_index;
    }
  }
  return settings;
}

}  // namespace
}  // namespace package

std::string compile_package(const Model& model, const SessionOptions& options,
                            std::vector<Tensors> shapes, const std::filesystem::path& path) {
  std::unique_ptr<Graph> graph = clone(*model.graph);
  RunnerOptions settled = settle_options(model, options, *graph);
  DeviceRequest& request = settled.devices;
  if (std::ranges::count(request.names, "auto") > 0 || !options.fetches.empty()) {
    fail(HXR_ERROR_USAGE, "a package takes neither the device 'auto' nor tensors to fetch");
  }
  if (!model.defaults.empty()) {
    notice("the package keeps the defaults of the model's ", model.defaults.size(),
           " optional inputs, so its runs cannot feed those");
  }
  graph->prebuilt.reset();
  const PackageSettings settings = package::settings_of(settled, Ports(model, *graph));
  request.packaged_entries = settings.cache;
  request.may_be_absent = true;
  request.isolates_named = false;
  request.isolated.clear();
  shapes = package::complete_shapes(model, std::move(shapes), settled.buckets);

  Json report{{"package", path.string()}};
  const auto write = [&](int file) {
    settled.compile.devices = open_devices_for(settled);
    cuts_for_buckets(*graph, settled);
    lower_and_optimize(*graph, *model.registry, settled.compile.passes);
    for (size_t i = 0; i < graph->inputs().size(); ++i) {
      graph->inputs()[i]->suggested = model.graph->inputs()[i]->suggested;
    }
    package::Compiler compiler(settled.compile, file);
    compiler.add_model(std::move(graph), shapes);
    report.update(compiler.finish(settings));
  };
  DeferredException failure;
  FileDraft draft(package::file_to_replace(path), [&](int file) {
    failure.attempt(
        [&] { settled.compile.host->execute(options.cancellation, [&] { write(file); }); });
    return std::error_code();
  });
  failure.rethrow();
  if (const std::error_code error = draft.commit()) {
    fail(HXR_ERROR_USAGE, "cannot write '", path.string(), "': ", error.message());
  }
  return dump(report);
}

}  // namespace hexrun::core
