#include "diagnostics/trace.hpp"

#include "base/boundary.hpp"
#include "base/deferred_exception.hpp"
#include "diagnostics/json.hpp"
#include "diagnostics/listing.hpp"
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

/// A narrow form has the name of the operator that it stands for, in a domain of its own.
std::string op_name_of(const Node& node) {
  const Operation& operation = node.operation();
  return operation.domain == "int8" ? text(operation.domain, ".", operation.op) : operation.op;
}

Json node_row(const Node& node, Json device, Json partition, std::string_view reason) {
  Json row{{"name", node.operation().name},           {"op", op_name_of(node)},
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

  /// A partition whose backend records no kernels is one row.
  void add_timings(const Schedule& schedule, const Timings& timings, const Tensors& types) {
    for (size_t i = 0; i < timings.partitions.size() && timings.is_profiled; ++i) {
      const Partition& partition = schedule.partitions[i];
      const PartitionTiming& own = timings.partitions[i];
      size_t ordinal = 0;
      for (const KernelTiming& timing : timings.kernels) {
        if (timing.partition == &partition) {
          add_timing(timing, ordinal++, types);
        }
      }
      if (ordinal == 0) {
        const std::vector<const Node*> all(partition.nodes.begin(), partition.nodes.end());
        add_timing({&partition, "partition", all, own.start, own.end - own.start}, 0, types);
      }
      add_wait(partition.device->info.name, own.ready, own.start);
      add_transfers(schedule, i, timings, types);
    }
  }

  void add_wait(const std::string& queue, TimePoint from, TimePoint to) {
    waits.push_back(with_span({{"queue", queue}}, from, to));
  }

  /// So does a kernel, which is the `ordinal`th of its partition.
  void add_timing(const KernelTiming& timing, size_t ordinal, const Tensors& types) {
    const Json row = timing_row(timing, types);
    timeline.push_back(
        with_span({{"device", row["device"]}, {"kernel", row["kernel"]}, {"nodes", row["nodes"]}},
                  timing.start, timing.start + timing.duration));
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
  size_t forecast_partitions = 0;  ///< The first of those that the next forecast is for.
  std::set<const Schedule*> schedules;
  Json placement = Json::array();
  Json partitions = Json::array();
  Json copies = Json::array();
  Json nodes = Json::array();
  Json profile = Json::array();
  Json timeline = Json::array();
  Json waits = Json::array();
  Json transfers = Json::array();
  Json forecasts = Json::array();
  Json shares = Json::array();
  TimePoint start = Clock::now();

 private:
  Json with_span(Json row, TimePoint from, TimePoint to) const {
    row["start_ms"] = milliseconds(from - start);
    row["ms"] = milliseconds(to - from);
    return row;
  }

  /// The tensors that reach a partition from another device, or from the host if it has memory of
  /// its own. Each lasts from its maker's end to its reader's start.
  void add_transfers(const Schedule& schedule, size_t reader, const Timings& timings,
                     const Tensors& types) {
    const Partition& partition = schedule.partitions[reader];
    const DeviceInfo& device = partition.device->info;
    const PartitionTiming& own = timings.partitions[reader];
    const auto add = [&](const Value& value, Json from, Json to, TimePoint left, TimePoint came) {
      const Json tensor = describe(value.name(), types[value.id()]);
      transfers.push_back(with_span({{"tensor", tensor}, {"from", from}, {"to", to}}, left, came));
    };
    const size_t first_row = partition_rows_.at(&partition) - reader;
    for (const Value* input : partition.inputs) {
      const auto maker = producer_rows_.find(input);
      if (maker == producer_rows_.end()) {
        if (device.has_own_memory()) {
          add(*input, {}, device.name, own.ready, own.start);
        }
      } else if (const Json& from = partitions[maker->second]["device"]; from != device.name) {
        add(*input, from, device.name, timings.partitions[maker->second - first_row].end,
            own.start);
      }
    }
    for (const Value* output : partition.outputs) {
      if (output->is_output() && device.has_own_memory()) {
        add(*output, device.name, {}, own.end, own.end);
      }
    }
  }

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
    placement.push_back(
        {{"device", device.name},
         {"emulated", device.emulated()},
         {"isolated", used.backend->is_isolated()},
         {"best_precision",
          used.has_f16_borders && !device.rounds_to_integers() ? "fp16" : device.arithmetic()},
         {"partitions", 0},
         {"nodes", 0},
         {"macs", 0}});
    return placement.back();
  }

  std::map<const Value*, size_t> producer_rows_;
  std::map<const Partition*, size_t> partition_rows_;
  std::map<std::pair<const Partition*, size_t>, size_t> timing_rows_;
};

Trace::Trace(size_t threads) : rows_(std::make_unique<Rows>()) { rows_->threads = threads; }

Trace::~Trace() = default;

void Trace::on_failovers(size_t count, const std::string& last_cause) {
  failovers_ += count;
  last_failover_ = count > 0 ? last_cause : last_failover_;
}

void Trace::on_restart() { rows_ = std::move(Trace(rows_->threads).rows_); }

void Trace::on_schedule(const Schedule& schedule, const Tensors& types, const Timings& timings) {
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
    if (lists_graphs && is_new) {
      rows_->partitions.back()["graph"] = listing_of(*partition.graph);
    }
  }
  rows_->add_timings(schedule, timings, types);
  rows_->stages += is_new ? schedule.stages.size() : 0;
}

void Trace::on_admitted() { rows_->add_wait("session", rows_->start, Clock::now()); }

void Trace::on_forecast(const Forecast& forecast) {
  const auto time = [&](double seconds, bool is_known) {
    return is_known ? Json(1e3 * seconds) : Json();
  };
  const bool is_timed = forecast.seconds > 0;
  const size_t count = rows_->partitions.size() - rows_->forecast_partitions;
  Json row{{"first_partition", rows_->forecast_partitions},
           {"partitions", count},
           {"ms", time(forecast.seconds, is_timed)},
           {"cpu_alone_ms", time(forecast.on_cpu_alone, forecast.on_cpu_alone > 0)},
           {"gains", Json::array()}};
  for (size_t i = 0; is_timed && count == forecast.partitions.size() && i < count; ++i) {
    Json& partition = rows_->partitions[rows_->forecast_partitions + i];
    partition["ms"] = 1e3 * forecast.partitions[i].seconds;
    partition["copy_ms"] = 1e3 * forecast.partitions[i].copying;
  }
  for (const Forecast::Gain& gain : forecast.gains) {
    row["gains"].push_back({{"device", gain.device},
                            {"op", gain.op},
                            {"nodes", gain.nodes},
                            {"partitions", gain.partitions},
                            {"ms", time(gain.seconds, gain.seconds != 0)}});
  }
  rows_->forecasts.push_back(row);
  rows_->forecast_partitions = rows_->partitions.size();
}

void Trace::on_share(const ShareReport& share) {
  rows_->shares.push_back(
      {{"device", share.device}, {"runs", share.runs}, {"in_rotation", share.is_in_rotation}});
  rows_->forecast_partitions = rows_->partitions.size();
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
  if (!rows_->forecasts.empty()) {
    report["forecasts"] = rows_->forecasts;
  }
  if (!rows_->shares.empty()) {
    report["shares"] = rows_->shares;
  }
  return dump(report);
}

std::string Trace::run_report(bool with_profile) const {
  Json report{{"threads", rows_->threads}, {"placement", rows_->placement}};
  if (with_profile) {
    report["profile"] = rows_->profile;
    report["timeline"] = rows_->timeline;
    report["waits"] = rows_->waits;
    report["transfers"] = rows_->transfers;
  }
  return dump(report);
}

}  // namespace hexrun::core
