#include "diagnostics/trace.hpp"

#include "base/boundary.hpp"
#include "base/deferred_exception.hpp"
#include "diagnostics/json.hpp"
#include "ir/inference.hpp"

namespace hexrun::core {
namespace {

Cost cost_in(const Tensors& types, const Node& node) {
  return cost_of(node, operands_in(types, node.inputs()), operands_in(types, node.outputs()));
}

double milliseconds(std::chrono::duration<double, std::milli> time) { return time.count(); }

Json describe_all(const Values& values, const Tensors& types) {
  Json list = Json::array();
  for (const Value* value : values) {
    if (value != nullptr) {
      list.push_back(describe(value->name(), types[value->id()]));
    }
  }
  return list;
}

/// The model's name for the value, or for the one that a lowering reshaped to make it.
const std::string& source_name(const Value& value) {
  const Value* named = &value;
  while (named->name().empty() && named->producer() != nullptr &&
         named->producer()->has_flag(HXR_OP_ALIASES_INPUT)) {
    named = named->producer()->inputs()[0];
  }
  return named->name();
}

Json node_row(const Node& node, Json device, Json partition, std::string_view reason) {
  Json row{{"name", node.operation().name},           {"op", node.operation().op},
           {"source_op", node.operation().source_op}, {"device", std::move(device)},
           {"partition", std::move(partition)},       {"reason", reason}};
  if (node.role == Role::kCompute && node.has_flag(HXR_OP_HAS_MACS)) {
    row["multiplies"] = source_name(*node.inputs()[0]);
  }
  row["refusals"] = Json::array();
  row["reads"] = Json::array();
  for (const Value* input : node.inputs()) {
    if (input != nullptr && !input->is_constant() && !source_name(*input).empty()) {
      row["reads"].push_back(source_name(*input));
    }
  }
  return row;
}

Json refusal_rows(const std::vector<Refusal>& refusals) {
  Json rows = Json::array();
  for (const Refusal& refusal : refusals) {
    rows.push_back({{"device", refusal.device->info.name},
                    {"reason", refusal.reason},
                    {"failed", refusal.failed}});
  }
  return rows;
}

void add_cycles(Json& row, const hxr_cycles& cycles) {
  if (cycles.total == 0) {
    return;
  }
  const auto add = [&](const char* key, uint64_t count) {
    row[key] = row.value(key, uint64_t{0}) + count;
  };
  add("cycles", cycles.total);
  add("load_stalls", cycles.load_stalls);
  add("store_stalls", cycles.store_stalls);
  row["macs_per_cycle"] = cycles.macs_per_cycle;
}

Json timing_row(const KernelTiming& timing, const Tensors& types) {
  Json row{{"device", timing.partition->device->info.name},
           {"kernel", timing.kernel},
           {"nodes", Json::array()},
           {"inputs", Json::array()},
           {"outputs", Json::array()},
           {"remark", ""},
           {"ms", milliseconds(timing.duration)},
           {"macs", 0}};
  for (const Node* node : timing.nodes) {
    const Cost cost = cost_in(types, *node);
    if (row["nodes"].empty() || row["nodes"].back() != node->operation().name) {
      row["nodes"].push_back(node->operation().name);
    }
    row["remark"].get_ref<std::string&>() += cost.remark;
    add_macs(row["macs"], cost.macs);
  }
  if (!timing.nodes.empty()) {
    row["inputs"] = describe_all(timing.nodes.front()->inputs(), types);
    row["outputs"] = describe_all(timing.nodes.back()->outputs(), types);
  }
  return row;
}

/// The groups of nodes that the partition's backend has a name for.
Json named_units(const Partition& partition) {
  Json units = Json::array();
  auto sink = sink_of<hxr_unit>([&](const hxr_unit* foreign) {
    const hxr_unit unit = adopt(foreign);
    Json names = Json::array();
    for (const hxr_node* node : std::span(unit.nodes, unit.num_nodes)) {
      if (names.empty() || names.back() != node->name) {
        names.push_back(node->name);
      }
    }
    units.push_back({{"name", or_empty(unit.kernel)}, {"nodes", names}});
  });
  if (const auto list = partition.device->backend->list_units) {
    check(list(partition.program.get(), sink.call, &sink));
  }
  sink.rethrow();
  return units;
}

}  // namespace

class Trace::Rows {
 public:
  /// A partition that runs again, in a loop, only adds to its MACs.
  void add_partition(const Partition& partition, const Schedule& schedule, const Tensors& types) {
    const auto [entry, is_new] = partition_rows_.emplace(&partition, partitions.size());
    if (is_new) {
      describe_partition(partition, schedule, types);
    }
    for (const Node* node : partition.nodes) {
      if (node->has_flag(HXR_OP_HAS_MACS)) {
        const Cost cost = cost_in(types, *node);
        add_macs(partitions[entry->second]["macs"], cost.macs);
        add_macs(placement_row(*partition.device)["macs"], cost.macs);
      }
    }
  }

  /// So does a kernel, which is the `ordinal`th of its partition.
  void add_timing(const KernelTiming& timing, size_t ordinal, const Tensors& types) {
    const Json row = timing_row(timing, types);
    timeline.push_back({{"device", row["device"]},
                        {"kernel", row["kernel"]},
                        {"nodes", row["nodes"]},
                        {"start_ms", milliseconds(timing.start - start_)},
                        {"ms", row["ms"]}});
    const auto [entry, is_new] =
        timing_rows_.emplace(std::pair(timing.partition, ordinal), profile.size());
    if (is_new) {
      profile.push_back(row);
    }
    Json& sum = profile[entry->second];
    add_cycles(sum, timing.cycles);
    if (is_new) {
      return;
    }
    sum["ms"] = sum["ms"].get<double>() + row["ms"].get<double>();
    add_macs(sum["macs"],
             row["macs"].is_null() ? std::nullopt : std::optional<uint64_t>(row["macs"]));
  }

  size_t threads = 0;
  size_t stages = 0;
  std::set<const Schedule*> schedules;
  Json placement = Json::array();
  Json partitions = Json::array();
  Json copies = Json::array();
  Json nodes = Json::array();
  Json profile = Json::array();
  Json timeline = Json::array();

 private:
  void describe_partition(const Partition& partition, const Schedule& schedule,
                          const Tensors& types) {
    const DeviceInfo& device = partition.device->info;
    Json& total = placement_row(*partition.device);
    for (const Node* node : partition.nodes) {
      const Assignment& assignment = schedule.placement.at(node);
      nodes.push_back(node_row(*node, device.name, partitions.size(), assignment.reason));
      nodes.back()["refusals"] = refusal_rows(assignment.refusals);
      if (assignment.is_after_failure) {
        nodes.back()["after_failure"] = true;
      }
    }
    total["partitions"] = total["partitions"].get<size_t>() + 1;
    total["nodes"] = total["nodes"].get<size_t>() + partition.nodes.size();
    Json sources = Json::array();
    for (const Value* input : partition.inputs) {
      sources.push_back(producer_rows_.contains(input) ? Json(producer_rows_.at(input)) : Json());
    }
    for (const Value* output : partition.outputs) {
      producer_rows_[output] = partitions.size();
    }
    partitions.push_back({{"device", device.name},
                          {"stage", stages + partition.stage},
                          {"nodes", partition.nodes.size()},
                          {"macs", 0},
                          {"inputs", describe_all(partition.inputs, types)},
                          {"sources", sources},
                          {"units", named_units(partition)},
                          {"outputs", describe_all(partition.outputs, types)}});
    for (const Value* input : partition.inputs) {
      const auto source = schedule.placement.find(input->producer());
      if (source != schedule.placement.end() && source->second.device != partition.device) {
        copies.push_back({{"tensor", describe(input->name(), types[input->id()])},
                          {"from", source->second.device->info.name},
                          {"to", device.name}});
      }
    }
  }

  Json& placement_row(const Device& used) {
    const DeviceInfo& device = used.info;
    for (Json& row : placement) {
      if (row["device"] == device.name) {
        return row;
      }
    }
    placement.push_back({{"device", device.name},
                         {"emulated", device.emulated()},
                         {"isolated", used.backend->is_isolated()},
                         {"best_precision", device.arithmetic()},
                         {"partitions", 0},
                         {"nodes", 0},
                         {"macs", 0}});
    return placement.back();
  }

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::map<const Value*, size_t> producer_rows_;
  std::map<const Partition*, size_t> partition_rows_;
  std::map<std::pair<const Partition*, size_t>, size_t> timing_rows_;
};

Trace::Trace(size_t threads) : rows_(std::make_unique<Rows>()) { rows_->threads = threads; }

Trace::~Trace() = default;

void Trace::on_failovers(size_t count, const std::string& last_cause) {
  failovers_ = count;
  last_failover_ = last_cause;
}

void Trace::on_restart() { rows_ = std::move(Trace(rows_->threads).rows_); }

void Trace::on_schedule(const Schedule& schedule, const Tensors& types,
                        const std::vector<KernelTiming>& timings) {
  const bool is_new = rows_->schedules.insert(&schedule).second;
  for (const Node& node : schedule.graph->nodes()) {
    if (is_new && node.role == Role::kShape) {
      const char* reason = node.is_length_arithmetic
                               ? "length arithmetic, which the host does at each run"
                               : "shape arithmetic, which the host does once for each shape";
      rows_->nodes.push_back(node_row(node, {}, {}, reason));
    }
  }
  for (const Partition& partition : schedule.partitions) {
    rows_->add_partition(partition, schedule, types);
  }
  std::map<const Partition*, size_t> ordinals;
  for (const KernelTiming& timing : timings) {
    rows_->add_timing(timing, ordinals[timing.partition]++, types);
  }
  rows_->stages += is_new ? schedule.stages.size() : 0;
}

void Trace::on_deferred(const Graph& graph) {
  for (const Node& node : graph.nodes()) {
    rows_->nodes.push_back(
        node_row(node, {}, {}, "placed at the first run, which gives a rank or a value it needs"));
    for (const auto& attribute : node.operation().attributes) {
      if (attribute->body() != nullptr) {
        on_deferred(*attribute->body());
      }
    }
  }
}

std::string Trace::explanation() const {
  Json report{{"placement", rows_->placement},
              {"partitions", rows_->partitions},
              {"copies", rows_->copies},
              {"nodes", rows_->nodes},
              {"failovers", failovers_}};
  if (failovers_ > 0) {
    report["last_failover"] = last_failover_;
  }
  return dump(report);
}

std::string Trace::run_report(bool with_profile) const {
  Json report{{"threads", rows_->threads}, {"placement", rows_->placement}};
  if (with_profile) {
    report["profile"] = rows_->profile;
    report["timeline"] = rows_->timeline;
  }
  return dump(report);
}

}  // namespace hexrun::core
