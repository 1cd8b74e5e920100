#include "gpu/runtime/instance.hpp"

#include "gpu/plan/planner.hpp"
#include "gpu/runtime/device.hpp"
#include "hexrun/base/slice.hpp"

namespace hexrun::gpu {
namespace {

Region region_of(const Store& store, const Buffer& arena) {
  return {store.weights != nullptr ? store.weights : &arena, store.offset, store.bytes};
}

Region on_device(const Plan& plan, const Transfer& transfer, const Buffer& arena) {
  const Region whole = region_of(plan.stores[transfer.store], arena);
  return {whole.buffer, whole.offset + transfer.offset, transfer.bytes};
}

Region in_staging(const Transfer& transfer, const Buffer& staging) {
  return {&staging, transfer.staging_offset, transfer.bytes};
}

void write_input(const TensorView& tensor, std::byte* staged) {
  if (tensor.dtype == HXR_BOOL) {
    std::ranges::copy(tensor.elements<const bool>(), reinterpret_cast<float*>(staged));
  } else {
    std::copy_n(static_cast<const std::byte*>(tensor.data), tensor.bytes(), staged);
  }
}

void read_output(const std::byte* staged, const TensorView& tensor) {
  if (tensor.dtype == HXR_BOOL) {
    std::copy_n(reinterpret_cast<const float*>(staged), tensor.size(),
                static_cast<bool*>(tensor.data));
  } else {
    std::copy_n(staged, tensor.bytes(), static_cast<std::byte*>(tensor.data));
  }
}

/// Runs them in turn, and returns what one recording of them all would.
std::vector<uint64_t> submit(std::span<const std::unique_ptr<Recording>> parts,
                             std::span<const Copy> before, std::span<const Copy> after) {
  std::vector<uint64_t> times;
  for (const auto& part : parts) {
    sdk::stop_if_cancelled();
    const std::vector<uint64_t> own = part->run(
        std::exchange(before, {}), &part == &parts.back() ? after : std::span<const Copy>());
    if (times.empty()) {
      times = own;
    } else {
      times.pop_back();
      times.insert(times.end(), own.begin() + 1, own.end());
    }
  }
  return times;
}

}  // namespace

Instance::Instance(const Program& program, sdk::Shapes shapes)
    : program_(program), plan_(Planner(program, shapes).plan()) {}

const Instance::Submissions& Instance::submissions_for(const std::shared_ptr<Buffer>& arena,
                                                       const hxr_call& call) {
  const bool timed = call.record_unit != nullptr;
  const bool is_divided =
      call.cancelled != nullptr && std::ranges::any_of(plan_.launches, &Launch::may_wait);
  std::erase_if(recorded_, [](const Recorded& one) { return one.arena.expired(); });
  for (const Recorded& one : recorded_) {
    if (one.arena.lock() == arena && one.timed == timed && one.is_divided == is_divided) {
      return one.commands;
    }
  }
  Submissions commands;
  std::vector<Dispatch> dispatches;
  size_t offset = plan_.launches.empty() ? 0 : plan_.stores[plan_.tasks].offset;
  for (const Launch& launch : plan_.launches) {
    if (is_divided && launch.may_wait) {
      sdk::stop_if_cancelled();
      commands.push_back(program_.device.engine->record(dispatches, timed));
      dispatches.clear();
    }
    Dispatch& dispatch =
        dispatches.emplace_back(Dispatch{program_.pipelines.at(launch.kernel), {}, launch.groups});
    // A slot that is not used must still be bound.
    dispatch.bindings.fill({arena.get(), offset, sizeof(Task)});
    offset += aligned(sizeof(Task));
    for (size_t i = 0; i < launch.stores.size(); ++i) {
      if (launch.stores[i]) {
        dispatch.bindings[i + 1] = region_of(plan_.stores[*launch.stores[i]], *arena);
      }
    }
  }
  commands.push_back(program_.device.engine->record(dispatches, timed));
  recorded_.push_back({arena, timed, is_divided, std::move(commands)});
  return recorded_.back().commands;
}

std::vector<Copy> Instance::stage_inputs(sdk::Call call, const Workspaces::Lease& workspace) const {
  const Buffer& staging = workspace.staging();
  std::vector<Copy> copies;
  for (const Plan::Upload& table : plan_.tables) {
    std::ranges::copy(std::as_bytes(std::span(table.words)),
                      staging.host + table.transfer.staging_offset);
    copies.push_back({in_staging(table.transfer, staging),
                      on_device(plan_, table.transfer, *workspace.arena())});
  }
  for (const Plan::Port& input : plan_.inputs) {
    const TensorView tensor = call.input(input.index);
    if (tensor.buffer == nullptr) {
      write_input(tensor, staging.host + input.transfer.staging_offset);
    }
    copies.push_back({tensor.buffer != nullptr ? program_.device.residents->find(*tensor.buffer)
                                               : in_staging(input.transfer, staging),
                      on_device(plan_, input.transfer, *workspace.arena())});
  }
  return copies;
}

void Instance::run(sdk::Call call) {
  const hxr_call* plain = call.get();
  const sdk::Cancellable cancellable(plain);
  const Device& device = program_.device;
  const Workspaces::Lease workspace(device.workspaces, plan_.arena_bytes, plan_.staging_bytes);
  const Buffer& staging = workspace.staging();
  const std::vector<Copy> before = stage_inputs(call, workspace);

  std::vector<Copy> after;
  std::map<size_t, std::unique_ptr<Resident>> kept;
  for (const auto& [index, transfer] : plan_.outputs) {
    Region target = in_staging(transfer, staging);
    if (plain->may_keep != nullptr && plain->may_keep(plain, index) != 0) {
      kept[index] = device.residents->make(transfer.bytes);
      target = kept[index]->region();
    }
    after.push_back({on_device(plan_, transfer, *workspace.arena()), target});
  }
  for (const Plan::IndexCheck& check : plan_.checks) {
    after.push_back({on_device(plan_, check.transfer, *workspace.arena()),
                     in_staging(check.transfer, staging)});
  }

  const auto times = submit(submissions_for(workspace.arena(), *plain), before, after);
  check_indices(staging);
  for (const auto& [index, transfer] : plan_.outputs) {
    if (kept.contains(index)) {
      plain->keep(plain, index, kept[index].release());
    } else {
      read_output(staging.host + transfer.staging_offset, call.output(index));
    }
  }
  if (!times.empty()) {
    report(call, times);
  }
}

void Instance::check_indices(const Buffer& staging) const {
  for (const Plan::IndexCheck& check : plan_.checks) {
    const auto* first =
        reinterpret_cast<const int64_t*>(staging.host + check.transfer.staging_offset);
    for (const int64_t index : std::span(first, check.transfer.bytes / sizeof(int64_t))) {
      in_context([&] { base::checked_index(index, check.extent, check.from_start_only); }, "node '",
                 check.node.name(), "'");
    }
  }
}

// A unit's launches are one row, under the name of the first.
void Instance::report(sdk::Call call, std::span<const uint64_t> nanoseconds) const {
  const auto record = [&](const std::string& kernel, const Unit* unit, uint64_t time) {
    const auto nodes =
        unit != nullptr ? std::span(unit->nodes) : std::span<const hxr_node* const>();
    const hxr_unit row{sizeof row, kernel.c_str(), nodes.size(), nodes.data(), time};
    call.get()->record_unit(call.get(), &row);
  };
  record("upload", nullptr, nanoseconds.front());
  const std::vector<Launch>& launches = plan_.launches;
  for (size_t first = 0, end = 0; first < launches.size(); first = end) {
    uint64_t time = 0;
    for (; end < launches.size() && launches[end].unit == launches[first].unit; ++end) {
      time += nanoseconds[end + 1];
    }
    record(std::string(launches[first].kernel), launches[first].unit, time);
  }
  record("download", nullptr, nanoseconds.back());
}

}  // namespace hexrun::gpu
