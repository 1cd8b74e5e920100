#include "fpga/plan.hpp"

#include "fpga/driver/encoding.hpp"

namespace hexrun::fpga {

void* Plan::RunContext::address(Place place) const {
  switch (place.kind) {
    case Place::kScratch:
      return call.scratch() + plan.scratch_.offset(place.index);
    case Place::kInput:
      return call.input(place.index).data;
    case Place::kOutput:
      return call.output(place.index).data;
    default:
      return const_cast<void*>(place.constant);
  }
}

size_t Plan::add_buffer(int64_t lines) {
  return arena_.add(divide_up(lines, kBurstLines) * kBurstLines * kLineBytes);
}

void Plan::add(HostStep step) {
  for (const Place place : step.places) {
    if (place.kind == Place::kScratch) {
      scratch_.use(place.index, time_);
    }
  }
  if (step.buffer) {
    arena_.use(*step.buffer, time_);
  }
  ++time_;
  segments_.back().steps.push_back(std::move(step));
}

void Plan::add(Workload workload) {
  for (const size_t buffer : {workload.input_buffer, workload.output_buffer,
                              workload.residual_buffer.value_or(workload.input_buffer)}) {
    arena_.use(buffer, time_);
  }
  ++time_;
  if (!segments_.back().steps.empty()) {
    segments_.emplace_back();
  }
  segments_.back().job.add(std::move(workload));
}

void Plan::close() {
  scratch_bytes_ = scratch_.plan();
  arena_bytes_ = arena_.plan();
}

void Plan::save(sdk::BlobWriter writer) const {
  for (const Segment& segment : segments_) {
    segment.job.save({arena_, arena_bytes_}, writer);
  }
}

void Plan::load(sdk::BlobReader blob) {
  for (Segment& segment : segments_) {
    segment.job.load(blob);
  }
}

void Plan::run(Driver& driver, sdk::Call call, const Progress& progress) {
  const auto reserved = driver.reserve();
  driver.require_workspace(arena_bytes_);
  const RunContext run{*this, driver, call};
  for (Segment& segment : segments_) {
    segment.job.run(driver, {arena_, arena_bytes_}, call, progress);
    for (const HostStep& step : segment.steps) {
      call.run_unit(step.name, step.nodes, [&] { step.work(run); });
    }
  }
}

}  // namespace hexrun::fpga
