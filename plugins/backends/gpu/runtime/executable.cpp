#include "gpu/runtime/executable.hpp"

#include "gpu/runtime/barriers.hpp"

namespace hexrun::gpu {
namespace {

/// Copies of this size go to the device's queue for copies, where they overlap the shaders of other
/// requests. That costs one more wait on the host, which is about as long as PCIe takes for them.
constexpr size_t kLeastBytesToCopyApart = size_t{1} << 20;

uint64_t next_serial_number() {
  static std::atomic<uint64_t> count = 0;
  return count++;
}

std::vector<size_t> find_piece_bounds(const Plan& plan) {
  std::vector<size_t> bounds{0};
  for (size_t index = 1; index < plan.dispatches.size(); ++index) {
    if (plan.dispatches[index].starts_submission) {
      bounds.push_back(index);
    }
  }
  bounds.push_back(plan.dispatches.size());
  return bounds;
}

/// Everything that is uploaded is live at the start, so only a dispatch can overwrite a table.
bool is_overwritten(const Plan::Table& table, const Plan& plan) {
  const Allocation& own = plan.allocations[table.transfer.allocation];
  return std::ranges::any_of(plan.dispatches, [&](const PlannedDispatch& dispatch) {
    const std::optional<size_t>& result = dispatch.allocations.front();
    return result &&
           BufferRange{nullptr, own.offset, own.bytes}.overlaps(
               {nullptr, plan.allocations[*result].offset, plan.allocations[*result].bytes});
  });
}

void copy_and_wait(Stream& stream, const CopyList& list) {
  if (!list.copies.empty()) {
    stream.copy(list.copies);
  }
  stream.wait(0);
}

template <class Work>
uint64_t nanoseconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

Executable::Executable(const Program& program, sdk::Shapes shapes, const PlanHints& hints)
    : program_(program),
      compiled_(compile_plan(program, shapes, hints)),
      serial_number_(next_serial_number()),
      piece_bounds_(find_piece_bounds(plan())) {
  for (const Plan::Table& table : plan().tables) {
    all_tables_.push_back(&table);
    if (is_overwritten(table, plan())) {
      overwritten_tables_.push_back(&table);
    }
  }
}

struct Executable::Resources {
  Resources(Executable& owner, sdk::Call run, bool is_timed)
      : call(run),
        lease(owner.program_.device.workspaces),
        workspace(lease.workspace()),
        caches(owner.program_.device, owner.plan(), workspace, call),
        list(owner.commands_for(workspace, caches.buffers(), is_timed)),
        stream(workspace.stream(is_timed)),
        transfers(owner.program_, owner.plan(), workspace, stream),
        guard(stream) {}

  CopyList upload(std::span<const Plan::Table* const> tables) {
    CopyList copies = transfers.upload(call, tables);
    caches.upload(stream, copies);
    return copies;
  }

  CopyList prepare_download() {
    CopyList copies = transfers.prepare_download(call);
    caches.prepare_download(copies);
    return copies;
  }

  void download() {
    transfers.download(call);
    caches.download(stream);
  }

  sdk::Call call;
  WorkspacePool::Lease lease;
  Workspace& workspace;
  CacheRun caches;
  CommandList& list;
  Stream& stream;
  Transfers transfers;
  DrainGuard guard;  ///< It is last, so the device stops before the rest is let go.
};

void Executable::run(sdk::Call call) {
  Resources held(*this, call, false);
  CopyList uploads = held.upload(claim_arena(held.workspace));
  CopyList downloads = held.prepare_download();
  const auto take_if_large = [&](CopyList& copies) {
    const bool is_apart =
        program_.device.engine->has_copy_queue() && copies.staged_bytes >= kLeastBytesToCopyApart;
    return is_apart ? std::exchange(copies, {}) : CopyList();
  };
  if (const CopyList early = take_if_large(uploads); !early.copies.empty()) {
    copy_and_wait(held.stream, early);
  }
  const CopyList late = take_if_large(downloads);
  submit_pieces(held.stream, held.list, uploads.copies, downloads.copies);
  copy_and_wait(held.stream, late);
  held.download();
  held.workspace.last_plan = serial_number_;
}

RunTimes Executable::run_timed(sdk::Call call, bool makes_outputs) {
  Resources held(*this, call, true);
  RunTimes times;
  times.upload =
      nanoseconds_of([&] { copy_and_wait(held.stream, held.upload(claim_arena(held.workspace))); });
  submit_pieces(held.stream, held.list, {}, {});
  times.dispatches = held.list.read_durations();
  if (makes_outputs) {
    times.download = nanoseconds_of([&] {
      copy_and_wait(held.stream, held.prepare_download());
      held.download();
    });
  }
  held.workspace.last_plan = serial_number_;
  return times;
}

CommandList& Executable::commands_for(Workspace& workspace, Buffers late, bool is_timed) {
  std::vector<std::shared_ptr<Buffer>> buffers(late.begin(), late.end());
  std::erase(buffers, nullptr);
  buffers.push_back(workspace.arena(plan().arena_bytes));
  std::erase_if(recordings_, [](const Recording& one) {
    return std::ranges::any_of(one.buffers, &std::weak_ptr<Buffer>::expired);
  });
  for (const Recording& one : recordings_) {
    if (one.is_timed == is_timed &&
        std::ranges::equal(one.buffers, buffers, {}, &std::weak_ptr<Buffer>::lock)) {
      return *one.list;
    }
  }
  const std::vector<Dispatch> dispatches = bind(*buffers.back(), late);
  std::vector<Piece> pieces;
  for (size_t i = 1; i < piece_bounds_.size(); ++i) {
    pieces.push_back(Piece(dispatches).first(piece_bounds_[i]).subspan(piece_bounds_[i - 1]));
  }
  recordings_.push_back({{buffers.begin(), buffers.end()},
                         is_timed,
                         program_.device.engine->record(pieces, is_timed)});
  return *recordings_.back().list;
}

std::vector<Dispatch> Executable::bind(const Buffer& arena, Buffers late) const {
  const auto range_of = [&](const Allocation& allocation) {
    if (!allocation.late_buffer) {
      return program_.range_of(allocation, arena);
    }
    const Buffer& whole = *late[*allocation.late_buffer];
    const size_t most = program_.device.options.limits.max_binding_bytes;
    return BufferRange{&whole, 0, std::min(whole.bytes, most)};
  };
  std::vector<Dispatch> dispatches;
  for (size_t index = 0; index < plan().dispatches.size(); ++index) {
    const PlannedDispatch& planned = plan().dispatches[index];
    const size_t offset = plan().allocations[plan().params].offset + index * kParamsStride;
    Dispatch dispatch{.pipeline = compiled_.pipelines[planned.variant],
                      .params = plan().params_of(index),
                      .params_on_device = {&arena, offset, kParamsStride},
                      .workgroups = planned.workgroups};
    // A slot that is not used must still be bound to something.
    dispatch.tensors.fill(dispatch.params_on_device);
    for (size_t i = 0; i < planned.allocations.size(); ++i) {
      if (const std::optional<size_t>& allocation = planned.allocations[i]) {
        dispatch.tensors[i] = range_of(plan().allocations[*allocation]);
      }
    }
    dispatches.push_back(dispatch);
  }
  place_barriers(dispatches);
  return dispatches;
}

std::span<const Plan::Table* const> Executable::claim_arena(Workspace& workspace) const {
  const bool ran_last = std::exchange(workspace.last_plan, std::nullopt) == serial_number_;
  return ran_last ? overwritten_tables_ : all_tables_;
}

// Each piece is queued while the one before it runs, so the device does not wait for the host.
void Executable::submit_pieces(Stream& stream, CommandList& list, std::span<const Copy> uploads,
                               std::span<const Copy> downloads) const {
  constexpr std::span<const Copy> kNoCopies;
  const size_t num_pieces = piece_bounds_.size() - 1;
  for (size_t piece = 0; piece < num_pieces; ++piece) {
    stream.wait(1);
    sdk::stop_if_cancelled();
    stream.submit({.before = piece == 0 ? uploads : kNoCopies,
                   .list = &list,
                   .piece = piece,
                   .after = piece + 1 == num_pieces ? downloads : kNoCopies});
  }
  stream.wait(0);
}

}  // namespace hexrun::gpu
