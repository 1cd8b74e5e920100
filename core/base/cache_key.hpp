// The key of a cache: the bytes of the types, shapes and values that an entry depends on.
#pragma once

#include <string>

#include "hexrun/tensor.hpp"

namespace hexrun::core {

class CacheKey {
 public:
  void add_type(const TensorView& tensor) {
    add(&tensor.dtype, sizeof tensor.dtype);
    add(&tensor.rank, sizeof tensor.rank);
  }

  void add_shape(const TensorView& tensor) {
    add_type(tensor);
    add(tensor.dims, tensor.shape().size_bytes());
  }

  void add_elements(const TensorView& tensor) { add(tensor.data, tensor.bytes()); }

  void add_plain(const auto& value) { add(&value, sizeof value); }
  void add_text(std::string_view text) {
    add_plain(text.size());
    bytes_ += text;
  }

  std::string_view bytes() const { return bytes_; }

  auto operator<=>(const CacheKey&) const = default;

 private:
  void add(const void* bytes, size_t size) { bytes_.append(static_cast<const char*>(bytes), size); }

  std::string bytes_;
};

}  // namespace hexrun::core
