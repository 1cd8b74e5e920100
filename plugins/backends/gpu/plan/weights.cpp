#include "gpu/plan/weights.hpp"

#include "gpu/plan/storage.hpp"
#include "internal/float16.hpp"

namespace hexrun::gpu {
namespace {

template <class From, class To, class Convert>
void pack(const TensorView& tensor, const sdk::Order& order, std::byte* memory,
          const Convert& convert) {
  const sdk::View source =
      sdk::View::dense(0, tensor.shape(), sdk::row_major(tensor.rank)).permuted(order);
  sdk::LoopNest<1> rows(source.shape, {source.strides});
  const auto row = rows.take_innermost();
  sdk::parallel_for(rows.count(), [&](int64_t index, size_t /*worker*/) {
    const From* from = static_cast<const From*>(tensor.data) + rows.offsets(index)[0];
    To* to = reinterpret_cast<To*>(memory) + index * row.count;
    for (int64_t i = 0; i < row.count; ++i) {
      to[i] = convert(from[i * row.steps[0]]);
    }
  });
}

/// As in the kernels, a finite number stays finite.
uint16_t to_half(float value) {
  constexpr float kLargest = 65504;
  return float_to_f16(std::isfinite(value) ? std::clamp(value, -kLargest, kLargest) : value);
}

void pack(const Weights::Request& request, std::byte* memory) {
  const sdk::Constant tensor = request.value.load();
  if (request.storage == STORED_F16) {
    pack<float, uint16_t>(tensor, request.order, memory, to_half);
  } else if (tensor.dtype == HXR_BOOL) {
    pack<bool, float>(tensor, request.order, memory, std::identity());
  } else if (tensor.dtype == HXR_I64) {
    pack<int64_t, int64_t>(tensor, request.order, memory, std::identity());
  } else if (tensor.dtype == HXR_I32) {
    pack<int32_t, int32_t>(tensor, request.order, memory, std::identity());
  } else {
    pack<float, float>(tensor, request.order, memory, std::identity());
  }
}

}  // namespace

Weights::Weights(Engine& engine, const std::vector<Request>& requests) {
  size_t largest = 0;
  for (const Request& request : requests) {
    const size_t bytes = aligned(
        std::max<size_t>(request.value.type().size() * bytes_of_element(request.storage), 1));
    entries_.try_emplace(request.value.id(), Entry{request, {.bytes = bytes}});
    largest = std::max(largest, bytes);
  }
  if (entries_.empty()) {
    return;
  }
  allocate(engine);
  const auto staging = engine.allocate(largest, Memory::kStaging);
  const auto uploads = engine.record({}, false);
  for (const auto& [id, entry] : entries_) {
    pack(entry.request, staging->host);
    const Copy upload{{staging.get(), 0, entry.region.bytes}, entry.region};
    uploads->run({&upload, 1}, {});
  }
}

void Weights::allocate(Engine& engine) {
  const size_t most = std::min<size_t>(engine.limits().allocation_bytes, size_t{1} << 28);
  for (auto first = entries_.begin(), end = first; first != entries_.end();) {
    size_t bytes = 0;
    for (; end != entries_.end() && (bytes == 0 || bytes + end->second.region.bytes <= most);
         ++end) {
      end->second.region.offset = bytes;
      bytes += end->second.region.bytes;
    }
    blocks_.push_back(engine.allocate(bytes, Memory::kDevice));
    for (; first != end; ++first) {
      first->second.region.buffer = blocks_.back().get();
    }
  }
}

}  // namespace hexrun::gpu
