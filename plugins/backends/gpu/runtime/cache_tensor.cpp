#include "gpu/runtime/cache_tensor.hpp"

#include "common/table.hpp"
#include "internal/float16.hpp"

namespace hexrun::gpu {
namespace {

constexpr int32_t kTokenAxis = 2;

void destroy_cache(const hxr_buffer* buffer) { delete static_cast<const CacheTensor*>(buffer); }

/// Calls `visit(sequence, token, in_dense, in_cache)` with the first element of each row of a part.
template <class Visit>
void for_each_row(const TensorView& dense, const CacheLayout& layout, CachePart part, int64_t count,
                  const Visit& visit) {
  const int64_t lines = layout.batch * layout.heads;
  for (int64_t line = 0; line < lines; ++line) {
    for (int64_t token = 0; token < count; ++token) {
      visit(line / layout.heads, token,
            (line * dense.dims[kTokenAxis] + token) * layout.sizes[part],
            (token * lines + line) * layout.channels() + layout.start_of(part));
    }
  }
}

}  // namespace

CacheTensor::CacheTensor(const std::shared_ptr<CacheMemory>& memory, CachePart part,
                         const Shape& ends, int64_t length)
    : hxr_buffer{sizeof(hxr_buffer),
                 memory->pool->device().c_str(),
                 count_bytes(memory->layout.dtype, memory->layout.shape_of(part, length)),
                 download,
                 destroy_cache,
                 shorten},
      claim_(memory, memory->versions.add(ends)),
      part_(part),
      length_(length) {}

const CacheTensor* CacheTensor::from(const hxr_buffer* buffer) {
  const bool is_cache = buffer != nullptr && buffer->release == destroy_cache;
  return is_cache ? static_cast<const CacheTensor*>(buffer) : nullptr;
}

hxr_status CacheTensor::download(const hxr_buffer* buffer, void* elements) {
  return sdk::guard([&] {
    const CacheTensor& tensor = *static_cast<const CacheTensor*>(buffer);
    const CacheMemory& memory = *tensor.claim_.memory();
    const Shape& ends = tensor.claim_.ends();
    std::vector<std::byte> tokens(longest_of(ends) * memory.layout.token_bytes());
    if (!tokens.empty()) {
      memory.pool->read({memory.buffer.get(), 0, tokens.size()}, tokens.data());
    }
    const Shape shape = memory.layout.shape_of(tensor.part_, tensor.length_);
    unpack_cache(tokens.data(), memory.layout, tensor.part_, ends,
                 {memory.layout.dtype, shape, elements});
  });
}

hxr_status CacheTensor::shorten(const hxr_buffer* buffer, int32_t axis, int64_t length,
                                const hxr_buffer** shorter) {
  return sdk::guard([&] {
    const CacheTensor& tensor = *static_cast<const CacheTensor*>(buffer);
    Shape ends = tensor.claim_.ends();
    for (int64_t& end : ends) {
      end = std::min(end, length);
    }
    *shorter = axis == kTokenAxis
                   ? new CacheTensor(tensor.claim_.memory(), tensor.part_, ends, length)
                   : nullptr;
  });
}

int64_t longest_of(const Shape& ends) { return ends.empty() ? 0 : std::ranges::max(ends); }

void pack_cache(const TensorView& dense, const CacheLayout& layout, CachePart part, int64_t count,
                std::byte* tokens) {
  const int64_t size = layout.sizes[part];
  for_each_row(dense, layout, part, count, [&](int64_t, int64_t, int64_t from, int64_t to) {
    float* row = reinterpret_cast<float*>(tokens) + to;
    if (dense.dtype == HXR_F32) {
      std::copy_n(static_cast<const float*>(dense.data) + from, size, row);
    } else {
      const uint16_t* narrow = static_cast<const uint16_t*>(dense.data) + from;
      std::transform(narrow, narrow + size, row, std::bind_front(decode_float16, dense.dtype));
    }
    std::fill(row + size, row + layout.padded_size(part), 0.0F);
  });
}

void unpack_cache(const std::byte* tokens, const CacheLayout& layout, CachePart part,
                  const Shape& ends, const TensorView& dense) {
  const int64_t size = layout.sizes[part];
  const size_t element = size_of(dense.dtype);
  const auto unpack_row = [&](int64_t sequence, int64_t token, int64_t to, int64_t from) {
    if (token >= ends[sequence]) {
      std::fill_n(static_cast<std::byte*>(dense.data) + to * element, size * element, std::byte{0});
      return;
    }
    const float* row = reinterpret_cast<const float*>(tokens) + from;
    if (dense.dtype == HXR_F32) {
      std::copy_n(row, size, static_cast<float*>(dense.data) + to);
    } else {
      std::transform(row, row + size, static_cast<uint16_t*>(dense.data) + to,
                     std::bind_front(encode_float16, dense.dtype));
    }
  };
  for_each_row(dense, layout, part, dense.dims[kTokenAxis], unpack_row);
}

}  // namespace hexrun::gpu
