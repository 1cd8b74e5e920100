#include "fpga/job.hpp"

#include <cstring>

namespace hexrun::fpga {

std::vector<Quantization> Job::input_quantizations() const {
  std::vector<Quantization> inputs;
  for (const Workload& workload : workloads_) {
    for (int64_t image = 0; image < workload.output_grid.images; ++image) {
      inputs.push_back(workload.input_of(image));
    }
  }
  return inputs;
}

void Job::save(Workspace workspace, sdk::BlobWriter writer) const {
  const bool is_static =
      std::ranges::none_of(workloads_, [](const Workload& one) { return one.measured != nullptr; });
  const JobImage image =
      is_static ? assemble(workloads_, workspace.arena, workspace.bytes) : JobImage();
  writer.add(is_static ? input_quantizations() : std::vector<Quantization>());
  writer.add(image.bytes);
  writer.add(std::array{uint64_t{image.commands}});
  writer.add(image.convs);
  writer.add(image.relocations);
}

void Job::load(sdk::BlobReader& blob) {
  const auto read = [&]<class T>(std::vector<T>& list) {
    std::ranges::copy(blob.next<T>(), std::back_inserter(list));
  };
  read(assembled_for_);
  read(image_.bytes);
  image_.commands = blob.next<uint64_t>(1)[0];
  read(image_.convs);
  read(image_.relocations);
  image_.relocate(workloads_);
}

void Job::run(Driver& driver, Workspace workspace, sdk::Call call, const Progress& progress) {
  if (workloads_.empty()) {
    return;
  }
  const sdk::Cancellable cancellable(call.get());
  std::vector<Quantization> inputs = input_quantizations();
  if (image_.bytes.empty() || inputs != assembled_for_) {
    image_ = assemble(workloads_, workspace.arena, workspace.bytes);
    assembled_for_ = std::move(inputs);
  }
  driver.require_workspace(workspace.bytes + image_.bytes.size());

  const auto start = std::chrono::steady_clock::now();
  driver.write(workspace.bytes, image_.bytes.size(),
               [&](int8_t* target) { std::ranges::copy(image_.bytes, target); });
  const Counters totals = driver.run(workspace.bytes + image_.commands, [&](uint32_t convs) {
    sdk::stop_if_cancelled();
    const size_t current = std::ranges::upper_bound(image_.convs, convs) - image_.convs.begin();
    progress(workloads_[std::min(current, workloads_.size() - 1)].layer->head());
  });
  if (call.get()->record_unit != nullptr) {
    std::vector<Counters> ends(workloads_.size());
    const size_t bytes = std::span(ends).size_bytes();
    std::memcpy(static_cast<void*>(ends.data()), driver.read(workspace.bytes, bytes), bytes);
    ends.back() = totals;
    record(call, ends, std::chrono::steady_clock::now() - start);
  }
}

void Job::record(sdk::Call call, std::span<const Counters> ends,
                 std::chrono::nanoseconds time) const {
  std::vector<hxr_cycles> rows;
  double total = 0;
  Counters before;
  for (const Counters& end : ends) {
    rows.push_back({sizeof(hxr_cycles), hxr::kLanes * hxr::kLanes, end.cycles - before.cycles,
                    end.load_stalls - before.load_stalls, end.store_stalls - before.store_stalls});
    total += static_cast<double>(rows.back().total);
    before = end;
  }
  for (size_t i = 0; i < rows.size(); ++i) {
    const auto& nodes = workloads_[i].layer->nodes;
    const auto share = time * (static_cast<double>(rows[i].total) / total);
    const hxr_unit unit{sizeof unit,
                        workloads_[i].name,
                        nodes.size(),
                        nodes.data(),
                        static_cast<uint64_t>(share.count()),
                        &rows[i]};
    call.get()->record_unit(call.get(), &unit);
  }
}

}  // namespace hexrun::fpga
