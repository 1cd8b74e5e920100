#include "ir/tensor.hpp"

#include <atomic>

#include "base/boundary.hpp"
#include "base/memory.hpp"
#include "hexrun/limits.hpp"
#include "os/fork.hpp"

namespace hexrun::core {
namespace {

/// Memory that tensors of several lengths share, each from its start.
struct Growable {
  /// Only the longest tensor may change the length.
  bool resize(size_t from, size_t to) {
    return to <= capacity && used.compare_exchange_strong(from, to);
  }

  std::unique_ptr<void, void (*)(void*)> memory;
  size_t capacity;
  std::atomic<size_t> used;
};

/// The deleter of a tensor in such memory. Its bytes are free again if it is the longest.
struct Extension {
  void operator()(void* /*memory*/) const { whole->resize(to, from); }

  std::shared_ptr<Growable> whole;
  size_t from;
  size_t to;
};

void* allocate_for(const Tensor& tensor, size_t bytes) {
  void* memory = allocate(bytes);
  if (memory == nullptr) {
    fail(HXR_ERROR_MEMORY, "there is not enough memory for a tensor of ", tensor);
  }
  return memory;
}

}  // namespace

Tensor& Tensor::assign(const Tensor& other, std::shared_ptr<void> owner) {
  dtype = other.dtype;
  rank = other.rank;
  data = other.data;
  buffer = other.buffer;
  extents_ = other.extents_;
  holds_probabilities = other.holds_probabilities;
  owner_ = std::move(owner);
  return *this;
}

Tensor Tensor::borrow(const hxr_tensor* foreign) {
  const TensorView view = adopt(foreign);
  require(is_dtype(view.dtype), "a tensor has the unknown element type ", view.dtype);
  require(view.rank >= HXR_UNKNOWN_RANK, "a tensor has the rank ", view.rank);
  require(view.rank <= 0 || view.dims != nullptr, "a tensor has a rank but no extents");
  supported_if(view.rank <= HXR_MAX_RANK, "a tensor has rank ", view.rank, ", and the limit is ",
               HXR_MAX_RANK);
  count_elements(view.shape());

  Tensor tensor;
  tensor.dtype = view.dtype;
  tensor.rank = view.rank;
  tensor.data = view.data;
  tensor.buffer = view.data == nullptr ? view.buffer : nullptr;
  std::ranges::copy(view.shape(), tensor.extents_.begin());
  require(tensor.bytes_at_least() <= kMaxTensorBytes, "a tensor of ", tensor, " takes more than ",
          kMaxTensorBytes >> 30, " GiB, which is the limit");
  return tensor;
}

size_t Tensor::bytes_at_least() const {
  size_t total = size_of(dtype);
  for (const int64_t extent : shape()) {
    total *= std::max<int64_t>(extent, 1);
  }
  return total;
}

Tensor Tensor::with(std::shared_ptr<void> elements) const {
  Tensor tensor(*this, std::move(elements));
  tensor.data = tensor.owner_.get();
  tensor.buffer = nullptr;
  return tensor;
}

Tensor Tensor::with_extent(size_t axis, int64_t extent) const {
  Tensor changed = type();
  changed.extents_[axis] = extent;
  return borrow(&changed);
}

Tensor Tensor::with_buffer(const hxr_buffer* taken) const {
  const auto release = [origin = ProcessOrigin()](const hxr_buffer* own) {
    if (!origin.is_inherited()) {
      own->release(own);
    }
  };
  Tensor tensor = with({const_cast<hxr_buffer*>(taken), release});
  tensor.data = nullptr;
  tensor.buffer = taken;
  return tensor;
}

Tensor Tensor::on_host() const { return buffer != nullptr ? cloned() : *this; }

Tensor Tensor::allocated() const { return with({allocate_for(*this, bytes()), deallocate}); }

Tensor Tensor::extended(const Tensor& longer) const {
  const size_t from = bytes();
  const size_t to = longer.bytes();
  const auto* own = std::get_deleter<Extension>(owner_);
  if (own != nullptr && from == to) {
    return longer.with(owner_);
  }
  std::shared_ptr<Growable> whole = own != nullptr ? own->whole : nullptr;
  if (!whole || !whole->resize(from, to)) {
    const size_t capacity = to + std::max(from / 2, to / 8);
    std::unique_ptr<void, void (*)(void*)> memory(allocate_for(longer, capacity), deallocate);
    std::copy_n(static_cast<const std::byte*>(data), from, static_cast<std::byte*>(memory.get()));
    whole = std::make_shared<Growable>(std::move(memory), capacity, to);
  }
  return longer.with({whole->memory.get(), Extension{whole, from, to}});
}

Tensor Tensor::cloned() const {
  Tensor copy = allocated();
  copy_to(copy.data);
  return copy;
}

void Tensor::copy_to(void* elements) const {
  if (buffer != nullptr) {
    check(buffer->read(buffer, elements));
  } else {
    std::copy_n(static_cast<const std::byte*>(data), bytes(), static_cast<std::byte*>(elements));
  }
}

Tensor Tensor::cut(size_t axis, int64_t length) const {
  if (length == dims[axis]) {
    return *this;
  }
  Tensor shorter = type();
  shorter.extents_[axis] = length;
  const hxr_buffer* made = nullptr;
  if (const auto cut_buffer = adopt(buffer).cut) {
    check(cut_buffer(buffer, static_cast<int32_t>(axis), length, &made));
  }
  if (made != nullptr) {
    return shorter.with_buffer(made);
  }
  const Tensor whole = on_host();
  shorter = shorter.allocated();
  const size_t kept = count_bytes(dtype, shorter.shape().subspan(axis));
  const size_t stride = count_bytes(dtype, shape().subspan(axis));
  for (int64_t row = 0; row < count_elements(shape().first(axis)); ++row) {
    std::copy_n(static_cast<const std::byte*>(whole.data) + row * stride, kept,
                static_cast<std::byte*>(shorter.data) + row * kept);
  }
  return shorter;
}

bool fits(const TensorView& actual, const TensorView& declared) {
  const bool ranked = actual.has_rank() && declared.has_rank();
  return actual.dtype == declared.dtype && (!ranked || may_match(actual.shape(), declared.shape()));
}

void check_alignment(const TensorView& tensor) {
  require(reinterpret_cast<uintptr_t>(tensor.data) % size_of(tensor.dtype) == 0,
          "the elements must be aligned to ", size_of(tensor.dtype), " bytes, but are not");
}

void check_booleans(const TensorView& tensor) {
  if (tensor.dtype == HXR_BOOL && tensor.buffer == nullptr) {
    const std::span bytes(static_cast<const uint8_t*>(tensor.data), tensor.bytes());
    // The compiler vectorises a loop whose length is fixed.
    std::array<uint8_t, 64> seen{};
    const size_t whole = bytes.size() - bytes.size() % seen.size();
    for (size_t first = 0; first < whole; first += seen.size()) {
#pragma GCC unroll 4
      for (size_t i = 0; i < seen.size(); ++i) {
        seen[i] |= bytes[first + i];
      }
    }
    const auto is_bool = [](uint8_t byte) { return byte <= 1; };
    require(
        std::ranges::all_of(seen, is_bool) && std::ranges::all_of(bytes.subspan(whole), is_bool),
        "a bool tensor holds a byte that is neither 0 nor 1");
  }
}

}  // namespace hexrun::core
