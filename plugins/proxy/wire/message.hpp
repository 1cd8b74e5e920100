// Writes and reads the fields of a message, in this machine's own byte order.
#pragma once

#include <cstring>

#include "hexrun/tensor.hpp"

namespace hexrun::isolation {

template <class T>
concept Scalar = std::is_arithmetic_v<T> || std::is_enum_v<T>;

inline std::string_view bytes_of(const TensorView& tensor) {
  return {static_cast<const char*>(tensor.data), tensor.bytes()};
}

class Writer {
 public:
  template <class... Fields>
  explicit Writer(const Fields&... fields) {
    put(fields...);
  }

  /// Of a tensor, it takes the type alone.
  template <class... Fields>
  void put(const Fields&... fields) {
    (put_one(fields), ...);
  }

  /// The type and, if it has them, the elements.
  void put_whole(const TensorView& tensor) {
    const bool has_elements = tensor.data != nullptr && tensor.has_shape();
    put(tensor, has_elements, has_elements ? bytes_of(tensor) : "");
  }

  const std::string& bytes() const { return bytes_; }

 private:
  void put_one(Scalar auto value) {
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }

  void put_one(std::string_view string) {
    put_one(string.size());
    bytes_ += string;
  }

  template <Scalar T>
  void put_one(std::span<const T> list) {
    put_one({reinterpret_cast<const char*>(list.data()), list.size_bytes()});
  }

  void put_one(const TensorView& type) { put(type.dtype, type.has_rank(), type.shape()); }

  /// Another message's fields, as if they were put here.
  void put_one(const Writer& fields) { bytes_ += fields.bytes_; }

  std::string bytes_;
};

/// A tensor's type, with extents of its own.
struct Type {
  TensorView view(const void* elements = nullptr) const {
    TensorView tensor(dtype, shape, elements);
    tensor.rank = has_rank ? tensor.rank : HXR_UNKNOWN_RANK;
    return tensor;
  }

  hxr_dtype dtype;
  bool has_rank;
  Shape shape;
};

/// Checks every length, since a worker that a backend has corrupted may send anything.
class Reader {
 public:
  explicit Reader(std::string bytes) : bytes_(std::move(bytes)) {}

  template <Scalar T>
  T get() {
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);  // NOLINT: bytes, not text.
    return value;
  }

  size_t count() { return get<size_t>(); }
  bool flag() { return get<uint8_t>() != 0; }

  /// Borrowed from the message.
  std::string_view bytes() { return take(count()); }
  std::string string() { return std::string(bytes()); }

  template <Scalar T>
  std::vector<T> list() {
    const std::string_view given = bytes();
    std::vector<T> elements(given.size() / sizeof(T));
    given.copy(reinterpret_cast<char*>(elements.data()), elements.size() * sizeof(T));
    return elements;
  }

  Type type() { return {get<hxr_dtype>(), flag(), list<int64_t>()}; }

 private:
  std::string_view take(size_t size) {
    if (size > bytes_.size() - position_) {
      fail(HXR_ERROR_DEVICE, "a message to or from the worker is damaged");
    }
    position_ += size;
    return std::string_view(bytes_).substr(position_ - size, size);
  }

  std::string bytes_;
  size_t position_ = 0;
};

/// Has `answer` write a reply's fields, and puts the status before them.
template <class Answer>
Writer reply_from(const Answer& answer) {
  try {
    Writer reply(hxr_status{HXR_OK});
    answer(reply);
    return reply;
  } catch (const Error& error) {
    const ErrorFields fields = error.fields();
    return Writer(error.status(), error.what(), fields.reason, fields.node);
  } catch (const std::bad_alloc&) {
    const char* message = "there is not enough memory";
    return Writer(hxr_status{HXR_ERROR_MEMORY}, message, message, "");
  }
}

/// Throws the failure that a reply holds, and otherwise gives its fields.
inline Reader open_reply(std::string bytes) {
  Reader reply(std::move(bytes));
  if (const auto status = reply.get<hxr_status>(); status != HXR_OK) {
    const std::string message = reply.string();
    ErrorFields fields;
    fields.reason = reply.string();
    fields.node = reply.string();
    throw Error(status, message, std::move(fields));
  }
  return reply;
}

}  // namespace hexrun::isolation
