// A pointer that knows its elements' type at run time, so that one loop nest serves fp32, fp16,
// int16 and int8 operands.
#pragma once

#include <cassert>
#include <cstddef>

#include "hexrun/dtype.hpp"

namespace hexrun::cpu {

/// An IEEE binary16 number. Only micro-kernels compute with it.
struct Float16 {
  uint16_t bits;
};

/// The top half of a float.
struct BFloat16 {
  uint16_t bits;
};

/// A bool as its byte, which compilers vectorise better. Any byte but 0 is true.
enum class Flag : uint8_t {};

/// Extends `dtype_of` to those three.
template <class T>
constexpr hxr_dtype element_dtype() {
  if constexpr (std::is_same_v<T, Float16>) {
    return HXR_F16;
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return HXR_BF16;
  } else if constexpr (std::is_same_v<T, Flag>) {
    return HXR_BOOL;
  } else {
    return dtype_of<T>();
  }
}

/// The size of an element, signed so that it mixes with strides.
constexpr int64_t element_bytes(hxr_dtype dtype) { return static_cast<int64_t>(size_of(dtype)); }

/// Calls `visit` with a zero of the unsigned integer that has that many bytes.
template <class Visit>
decltype(auto) visit_bits(int64_t bytes, const Visit& visit) {
  // clang-format off
  switch (bytes) {
    case 1:  return visit(uint8_t{});
    case 2:  return visit(uint16_t{});
    case 4:  return visit(uint32_t{});
    default: return visit(uint64_t{});
  }
  // clang-format on
}

/// `Void` is `void` or `const void`. Arithmetic counts elements.
template <class Void>
class TypedPointer {
  template <class T>
  using Like = std::conditional_t<std::is_const_v<Void>, const T, T>;

 public:
  TypedPointer() = default;
  TypedPointer(Void* address, hxr_dtype dtype) : address_(address), dtype_(dtype) {}

  template <class T>
    requires(!std::is_void_v<T>)
  TypedPointer(T* elements) : TypedPointer(elements, element_dtype<std::remove_const_t<T>>()) {}

  operator TypedPointer<const void>() const { return {address_, dtype_}; }

  Void* address() const { return address_; }
  hxr_dtype dtype() const { return dtype_; }
  Like<std::byte>* bytes() const { return static_cast<Like<std::byte>*>(address_); }

  /// `T` must be the elements' type, except that `uint8_t` reads any type of one byte.
  template <class T>
  Like<T>* as() const {
    if constexpr (std::is_same_v<T, uint8_t>) {
      assert(size_of(dtype_) == 1);
    } else if constexpr (!std::is_void_v<T>) {
      assert(dtype_ == element_dtype<T>());
    }
    return static_cast<Like<T>*>(address_);
  }

  TypedPointer operator+(int64_t count) const {
    return {bytes() + count * element_bytes(dtype_), dtype_};
  }
  bool operator==(const TypedPointer&) const = default;

 private:
  Void* address_ = nullptr;
  hxr_dtype dtype_ = HXR_NO_DTYPE;
};

using Pointer = TypedPointer<void>;
using ConstPointer = TypedPointer<const void>;

}  // namespace hexrun::cpu
