#include "cpu/attention/cache.hpp"

#include "cpu/runtime/parallel.hpp"
#include "internal/float16.hpp"

namespace hexrun::cpu {
namespace {

/// Calls `visit(batch, head)` for each head, on the host's threads if there is enough to do.
template <class Visit>
void for_each_head(Dims shape, int64_t tokens, const Visit& visit) {
  const int64_t heads_per_task = kTaskElements / std::max<int64_t>(tokens * shape[3], 1);
  parallel_for_ranges(shape[0] * shape[1], heads_per_task, [&](Range heads, size_t) {
    for (int64_t i = heads.begin; i < heads.end; ++i) {
      visit(i / shape[1], i % shape[1]);
    }
  });
}

int64_t largest(Dims list) { return list.empty() ? 0 : std::ranges::max(list); }

}  // namespace

struct CacheBuffer::Memory {
  /// Returns new memory for at least `tokens`. Near the memory limit it has none to spare.
  std::pair<Rows, int64_t> allocate(int64_t tokens) const {
    for (const int64_t room : {base::capacity_for(tokens), tokens}) {
      const Axes whole{shape[0], shape[1], room, shape[3]};
      if (void* floats = sdk::host->allocate(count_bytes(HXR_F32, whole))) {
        const std::shared_ptr<float> owner(static_cast<float*>(floats), sdk::HostDeleter());
        const int64_t head = room * shape[3];
        return {{{owner.get(), shape[1] * head, head, shape[3]}, owner}, room};
      }
    }
    fail(HXR_ERROR_MEMORY, "there is not enough memory for a cache of ", tokens, " tokens");
  }

  std::string device;
  hxr_dtype dtype;
  Axes shape;  ///< Its tokens are not used.
  base::CacheVersions versions;

  std::mutex mutex;  ///< For these two, which only the step that adds a version changes.
  Rows rows;
  int64_t capacity = 0;
};

CacheBuffer::CacheBuffer(std::shared_ptr<Memory> memory, base::CacheVersions::Version version,
                         int64_t length)
    : hxr_buffer{.struct_size = sizeof(hxr_buffer),
                 .device = memory->device.c_str(),
                 .bytes = count_bytes(memory->dtype, Axes{memory->shape[0], memory->shape[1],
                                                          length, memory->shape[3]}),
                 .read = read_elements,
                 .release =
                     [](const hxr_buffer* own) { delete static_cast<const CacheBuffer*>(own); },
                 .cut = cut_tokens},
      memory_(std::move(memory)),
      version_(version),
      length_(length) {}

CacheBuffer::~CacheBuffer() { memory_->versions.remove(version_); }

CacheBuffer::Rows CacheBuffer::rows() const {
  const std::lock_guard lock(memory_->mutex);
  return memory_->rows;
}

// A caller may give a buffer another shape of the same size. It is then only a list of elements.
const CacheBuffer* CacheBuffer::of(const hxr_tensor* tensor) {
  if (tensor == nullptr || tensor->buffer == nullptr || tensor->buffer->read != read_elements) {
    return nullptr;
  }
  const auto* own = static_cast<const CacheBuffer*>(tensor->buffer);
  Axes shape = own->memory_->shape;
  shape[2] = own->length_;
  const bool is_whole =
      tensor->dtype == own->memory_->dtype && shape == Axes(TensorView(*tensor).shape());
  return is_whole ? own : nullptr;
}

std::unique_ptr<CacheBuffer> CacheBuffer::extend(const std::string& device, const hxr_tensor* past,
                                                 const TensorView& present,
                                                 const base::CacheStep& step) {
  const CacheBuffer* earlier = step.past > 0 ? of(past) : nullptr;
  const auto in_place = earlier != nullptr && std::ranges::equal(*earlier->version_, step.starts)
                            ? earlier->memory_->versions.add_in_place(step)
                            : std::nullopt;
  const std::shared_ptr<Memory> memory =
      in_place ? earlier->memory_
               : std::make_shared<Memory>(device, present.dtype, present.shape());
  std::unique_ptr<CacheBuffer> made(
      new CacheBuffer(memory, in_place ? *in_place : memory->versions.add(step.ends), step.length));
  if (const int64_t tokens = largest(step.ends); !in_place || tokens > memory->capacity) {
    const auto larger = memory->allocate(tokens);
    copy_past(past, present.shape(), step.starts, larger.first.heads);
    const std::lock_guard lock(memory->mutex);
    std::tie(memory->rows, memory->capacity) = larger;
  }
  return made;
}

hxr_status CacheBuffer::read_elements(const hxr_buffer* buffer, void* elements) {
  const auto& self = *static_cast<const CacheBuffer*>(buffer);
  const Memory& memory = *self.memory_;
  const Rows rows = self.rows();
  const int64_t size = memory.shape[3];
  for (int64_t i = 0; i < memory.shape[0] * memory.shape[1]; ++i) {
    const int64_t batch = i / memory.shape[1];
    const std::span from(rows.heads.at(batch, i % memory.shape[1], 0),
                         (*self.version_)[batch] * size);
    const auto write = [&]<class T>(T* all, const auto& encode) {
      T* head = all + i * self.length_ * size;
      std::fill(std::ranges::transform(from, head, encode).out, head + self.length_ * size, T{0});
    };
    if (memory.dtype == HXR_F32) {
      write(static_cast<float*>(elements), std::identity());
    } else {
      write(static_cast<uint16_t*>(elements),
            [&](float x) { return encode_float16(memory.dtype, x); });
    }
  }
  return HXR_OK;
}

hxr_status CacheBuffer::cut_tokens(const hxr_buffer* buffer, int32_t axis, int64_t length,
                                   const hxr_buffer** shorter) {
  return sdk::guard([&] {
    const auto& self = *static_cast<const CacheBuffer*>(buffer);
    if (axis == 2) {
      Shape ends = *self.version_;
      std::ranges::transform(ends, ends.begin(),
                             [&](int64_t end) { return std::min(end, length); });
      *shorter = new CacheBuffer(self.memory_, self.memory_->versions.add(ends), length);
    }
  });
}

void copy_past(const hxr_tensor* past, Dims shape, Dims starts, const Heads<float>& to) {
  if (largest(starts) == 0) {
    return;
  }
  const int64_t size = shape[3];
  if (const CacheBuffer* own = CacheBuffer::of(past)) {
    const CacheBuffer::Rows rows = own->rows();
    for_each_head(shape, largest(starts), [&](int64_t batch, int64_t head) {
      const int64_t held = std::min(starts[batch], (*own->version_)[batch]);
      float* gap = std::copy_n(rows.heads.at(batch, head, 0), held * size, to.at(batch, head, 0));
      std::fill_n(gap, (starts[batch] - held) * size, 0.0F);
    });
    return;
  }
  sdk::HostMemory<std::byte> fetched;
  const TensorView dense = on_host(*past, fetched);
  for_each_head(shape, largest(starts), [&](int64_t batch, int64_t head) {
    const int64_t first = (batch * shape[1] + head) * dense.dims[2] * size;
    const int64_t count = starts[batch] * size;
    if (dense.dtype == HXR_F32) {
      std::copy_n(static_cast<const float*>(dense.data) + first, count, to.at(batch, head, 0));
    } else {
      const std::span bits(static_cast<const uint16_t*>(dense.data) + first, count);
      std::ranges::transform(bits, to.at(batch, head, 0),
                             [&](uint16_t one) { return decode_float16(dense.dtype, one); });
    }
  });
}

}  // namespace hexrun::cpu
