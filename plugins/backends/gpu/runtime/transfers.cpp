#include "gpu/runtime/transfers.hpp"

#include "gpu/runtime/cache_tensor.hpp"

namespace hexrun::gpu {
namespace {

/// The only buffer that comes here is a cache, which must be read to lose its own layout.
void write_input(const TensorView& tensor, std::byte* memory) {
  if (tensor.buffer != nullptr) {
    sdk::check(tensor.buffer->read(tensor.buffer, memory));
  } else if (tensor.dtype == HXR_BOOL) {
    std::ranges::copy(tensor.elements<const bool>(), reinterpret_cast<float*>(memory));
  } else {
    std::copy_n(static_cast<const std::byte*>(tensor.data), tensor.bytes(), memory);
  }
}

void read_output(const std::byte* memory, const TensorView& tensor) {
  if (tensor.dtype == HXR_BOOL) {
    std::copy_n(reinterpret_cast<const float*>(memory), tensor.size(),
                static_cast<bool*>(tensor.data));
  } else {
    std::copy_n(memory, tensor.bytes(), static_cast<std::byte*>(tensor.data));
  }
}

void check_indices(const Plan::IndexCheck& check, const std::byte* memory) {
  const auto* first = reinterpret_cast<const int64_t*>(memory);
  const Dims findings(first, check.transfer.bytes / sizeof(int64_t));
  in_node([&] { check.verify(findings); }, check.node.name());
}

}  // namespace

Transfers::Transfers(const Program& program, const Plan& plan, Workspace& workspace, Stream& stream)
    : program_(program),
      plan_(plan),
      workspace_(workspace),
      stream_(stream),
      arena_(*workspace.arena(plan.arena_bytes)) {}

CopyList Transfers::upload(sdk::Call call, std::span<const Plan::Table* const> tables) {
  CopyList list;
  std::vector<BufferRange> writable;
  for (const Plan::Table* table : tables) {
    writable.push_back(reach(table->transfer, Access::kWrite, list));
  }
  std::vector<TensorView> host_inputs;
  for (const auto& [index, transfer] : plan_.inputs) {
    const TensorView tensor = call.input(index);
    if (tensor.buffer != nullptr && CacheTensor::from(tensor.buffer) == nullptr) {
      const BufferRange kept = program_.device.tensors->range_of(*tensor.buffer);
      list.copies.push_back({kept, on_device(transfer)});
    } else {
      writable.push_back(reach(transfer, Access::kWrite, list));
      host_inputs.push_back(tensor);
    }
  }
  stream_.access(writable, Access::kWrite, [&](size_t index, std::byte* memory) {
    if (index < tables.size()) {
      std::ranges::copy(std::as_bytes(std::span(tables[index]->words)), memory);
    } else {
      write_input(host_inputs[index - tables.size()], memory);
    }
  });
  return list;
}

CopyList Transfers::prepare_download(sdk::Call call) {
  CopyList list;
  for (const Plan::IndexCheck& check : plan_.index_checks) {
    readable_.push_back(reach(check.transfer, Access::kRead, list));
  }
  const hxr_call* plain = call.get();
  for (const auto& [index, transfer] : plan_.outputs) {
    if (plain->may_keep != nullptr && plain->may_keep(plain, index) != 0) {
      kept_outputs_[index] = program_.device.tensors->allocate(transfer.bytes);
      list.copies.push_back({on_device(transfer), kept_outputs_[index]->range()});
    } else {
      readable_.push_back(reach(transfer, Access::kRead, list));
      host_outputs_.push_back(index);
    }
  }
  return list;
}

void Transfers::download(sdk::Call call) {
  const size_t num_checks = plan_.index_checks.size();
  stream_.access(readable_, Access::kRead, [&](size_t index, std::byte* memory) {
    if (index < num_checks) {
      check_indices(plan_.index_checks[index], memory);
    } else {
      read_output(memory, call.output(host_outputs_[index - num_checks]));
    }
  });
  for (auto& [index, tensor] : kept_outputs_) {
    call.get()->keep(call.get(), index, tensor.release());
  }
}

BufferRange Transfers::on_device(const Transfer& transfer) const {
  const BufferRange whole = program_.range_of(plan_.allocations[transfer.allocation], arena_);
  return {whole.buffer, whole.offset + transfer.offset, transfer.bytes};
}

BufferRange Transfers::reach(const Transfer& transfer, Access access, CopyList& list) {
  const BufferRange range = on_device(transfer);
  const bool is_write = access == Access::kWrite;
  if (is_write ? range.buffer->is_host_writable : range.buffer->is_host_readable) {
    return range;
  }
  const BufferRange staged{&workspace_.staging(plan_.staging_bytes), transfer.staging_offset,
                           transfer.bytes};
  list.copies.push_back(is_write ? Copy{staged, range} : Copy{range, staged});
  list.staged_bytes += transfer.bytes;
  return staged;
}

}  // namespace hexrun::gpu
