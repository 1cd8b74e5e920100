// Little-endian bytes at any alignment, with every access checked.
#pragma once

#include <cstring>

#include "hexrun/error.hpp"

namespace hexrun::paddle {

class Bytes {
 public:
  explicit Bytes(std::string_view contents) : contents_(contents) {}

  std::string_view range(size_t position, size_t size) const {
    require(position <= contents_.size() && size <= contents_.size() - position,
            "the file is truncated or damaged: ", size, " bytes are needed at offset ", position,
            ", but there are only ", contents_.size(), " in all");
    return contents_.substr(position, size);
  }

  template <class T>
  T at(size_t position) const {
    T value;
    std::memcpy(&value, range(position, sizeof value).data(), sizeof value);  // NOLINT: not text.
    return value;
  }

  /// These two read on from the last.
  std::string_view take(size_t size) {
    const std::string_view taken = range(next_, size);
    next_ += size;
    return taken;
  }

  template <class T>
  T take() {
    return Bytes(take(sizeof(T))).at<T>(0);
  }

  size_t left() const { return contents_.size() - next_; }

 private:
  std::string_view contents_;
  size_t next_ = 0;
};

}  // namespace hexrun::paddle
