#include "worker/lane_call.hpp"

#include <thread>

#include "base/boundary.hpp"

namespace hexrun::isolation {
namespace {

std::vector<const hxr_tensor*> place(core::Tensors& tensors, const std::vector<size_t>& offsets,
                                     std::byte* memory) {
  std::vector<const hxr_tensor*> pointers(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (offsets.at(i) != kNotAllocated) {
      tensors[i].data = memory + offsets[i];
      pointers[i] = &tensors[i];
    }
  }
  return pointers;
}

}  // namespace

void Units::add(const hxr_unit* foreign) noexcept {
  const hxr_unit unit = core::adopt(foreign);
  std::vector<size_t> numbers(unit.num_nodes);
  std::transform(unit.nodes, unit.nodes + unit.num_nodes, numbers.begin(),
                 [](const hxr_node* node) { return node->outputs[0]->id; });
  fields_.put(core::or_empty(unit.kernel), std::span<const size_t>(numbers), unit.nanoseconds,
              unit.cycles != nullptr);
  if (unit.cycles != nullptr) {
    const hxr_cycles cycles = core::adopt(unit.cycles);
    fields_.put(cycles.macs_per_cycle, cycles.total, cycles.load_stalls, cycles.store_stalls);
  }
  ++count_;
}

LaneCall::LaneCall(Reader& request, std::byte* memory, core::Tensors input_types,
                   core::Tensors output_types)
    : hxr_call{.struct_size = sizeof(hxr_call),
               .num_inputs = input_types.size(),
               .num_outputs = output_types.size(),
               .allocate_output = allocate,
               .cancelled = is_cancelled,
               .record_unit = request.flag() ? record : nullptr},
      inputs_(std::move(input_types)),
      outputs_(std::move(output_types)) {
  header_ = reinterpret_cast<const RunHeader*>(memory);
  iteration = header_->iteration;
  input_pointers_ = place(inputs_, request.list<size_t>(), memory);
  output_pointers_ = place(outputs_, request.list<size_t>(), memory);
  input_ids_ = request.list<Id>();
  output_ids_ = request.list<Id>();
  inputs = input_pointers_.data();
  outputs = output_pointers_.data();
  while (!header_->has_inputs) {
    std::this_thread::yield();
  }
}

void LaneCall::use_buffers(const std::function<core::Tensor(Id)>& find) {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (input_ids_.at(i) != 0) {
      const core::Tensor found = find(input_ids_[i]);
      inputs_[i] = inputs_[i].with(found.owner());
      inputs_[i].data = nullptr;
      inputs_[i].buffer = found.buffer;
    }
  }
  kept_.resize(outputs_.size());
  may_keep = [](const hxr_call* call, size_t output) -> int32_t {
    const auto& self = *static_cast<const LaneCall*>(call);
    return output < self.output_ids_.size() && self.output_ids_[output] != 0 ? 1 : 0;
  };
  keep = [](const hxr_call* call, size_t output, const hxr_buffer* buffer) {
    const auto& self = *static_cast<const LaneCall*>(call);
    self.kept_.at(output) = self.outputs_[output].with_buffer(buffer);
  };
}

int32_t LaneCall::is_cancelled(const hxr_call* call) {
  return static_cast<const LaneCall*>(call)->header_->cancelled;
}

void LaneCall::record(const hxr_call* call, const hxr_unit* unit) {
  static_cast<const LaneCall*>(call)->units_.add(unit);
}

// Whether the request is a fault is for the host to judge, when the proxy repeats it.
hxr_status LaneCall::allocate(const hxr_call* call, size_t index, const hxr_tensor* type,
                              const hxr_tensor** output) {
  return core::guard([&] {
    const auto& self = *static_cast<const LaneCall*>(call);
    const core::Tensor asked = core::Tensor::borrow(type);
    const bool is_there = index < self.num_outputs && self.outputs[index] != nullptr &&
                          fits(asked, self.outputs_[index]);
    self.made_.emplace_back(index, is_there ? self.outputs_[index] : asked.allocated());
    *output = &self.made_.back().second;
  });
}

void LaneCall::write(Writer& reply,
                     const std::function<void(Id, const core::Tensor&)>& hold) const {
  reply.put(made_.size());
  for (const auto& [index, tensor] : made_) {
    reply.put(index, tensor, tensor.owner() ? bytes_of(tensor) : "");
  }
  std::vector<size_t> indices;
  for (size_t i = 0; i < kept_.size(); ++i) {
    if (kept_[i].buffer != nullptr && output_ids_[i] != 0) {
      hold(output_ids_[i], kept_[i]);
      indices.push_back(i);
    }
  }
  reply.put(std::span<const size_t>(indices));
  units_.write(reply);
}

}  // namespace hexrun::isolation
