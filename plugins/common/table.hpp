// Working memory for kernels: vectors that count toward the session's memory limit, and that poll
// for cancellation while they are filled. Use them for any buffer that grows with a tensor.
#pragma once

#include "common/pacer.hpp"

namespace hexrun::base {

/// A standard allocator that takes its memory from the host, which enforces the memory limit.
template <class T>
struct HostAllocator {
  using value_type = T;

  HostAllocator() = default;
  template <class Other>
  HostAllocator(const HostAllocator<Other>& /*other*/) {}

  T* allocate(size_t count) { return sdk::allocate<T>(count).release(); }
  void deallocate(T* memory, size_t /*count*/) { sdk::host->deallocate(memory); }
  bool operator==(const HostAllocator&) const = default;
};

/// A `std::vector` whose memory counts toward the session's limit.
template <class T>
using Table = std::vector<T, HostAllocator<T>>;

/// Returns the table `make(0)`, ..., `make(count - 1)`. Throws if the run is cancelled.
template <class Make>
auto tabulate(int64_t count, const Make& make) {
  Table<decltype(make(count))> table;
  table.reserve(count);
  Pacer().for_each(count, [&](int64_t index) { table.push_back(make(index)); });
  return table;
}

/// Returns a table of `count` copies of `value`. Throws if the run is cancelled.
template <class T>
Table<T> filled(int64_t count, const T& value = {}) {
  Table<T> table;
  table.reserve(count);
  Pacer().for_each_stretch(count, [&](int64_t, int64_t end) { table.resize(end, value); });
  return table;
}

/// Reads a tensor of i32 or i64 indices as int64, without copying it. The tensor must outlive this.
class Indices {
 public:
  explicit Indices(const TensorView& tensor)
      : data_(tensor.data), is_narrow_(tensor.dtype == HXR_I32) {
    require(is_narrow_ || tensor.dtype == HXR_I64, "the indices must be i32 or i64, but are ",
            tensor);
  }

  int64_t operator[](int64_t index) const {
    return is_narrow_ ? static_cast<const int32_t*>(data_)[index]
                      : static_cast<const int64_t*>(data_)[index];
  }

 private:
  const void* data_;
  bool is_narrow_;
};

}  // namespace hexrun::base
