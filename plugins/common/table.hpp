// A kernel's working memory, where that grows with its tensors.
#pragma once

#include "common/pacer.hpp"

namespace hexrun::base {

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

/// A vector that the session's memory limit counts.
template <class T>
using Table = std::vector<T, HostAllocator<T>>;

/// Appends `make(index)` for each index below `count`. Throws if the run is cancelled.
template <class Make>
auto tabulate(int64_t count, const Make& make) {
  Table<decltype(make(count))> table;
  table.reserve(count);
  Pacer().for_each(count, [&](int64_t index) { table.push_back(make(index)); });
  return table;
}

/// `count` copies of `value`. Throws if the run is cancelled.
template <class T>
Table<T> filled(int64_t count, const T& value = {}) {
  Table<T> table;
  table.reserve(count);
  Pacer().for_each_stretch(count, [&](int64_t, int64_t end) { table.resize(end, value); });
  return table;
}

/// Reads a tensor of i32 or i64 where it lies.
class Indices {
 public:
  explicit Indices(const TensorView& tensor)
      : data_(tensor.data), is_narrow_(tensor.dtype == HXR_I32) {
    require(is_narrow_ || tensor.dtype == HXR_I64, "it needs i32 or i64, but gets ", tensor);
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
