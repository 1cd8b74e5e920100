// Lends a tensor to another library by the DLPack protocol, in the unversioned form that every
// consumer reads. The structs follow DLPack's specification.
#pragma once

#include <pybind11/pybind11.h>

#include "hexrun/hexrun.hpp"

namespace hexrun::python::dlpack {

inline constexpr int32_t kCpu = 1;

struct ManagedTensor {
  void* data;
  int32_t device_type;
  int32_t device_id;
  int32_t rank;
  uint8_t kind;
  uint8_t bits;
  uint16_t lanes;
  const int64_t* shape;
  const int64_t* strides;  ///< Null for row-major.
  uint64_t byte_offset;
  void* context;
  void (*deleter)(ManagedTensor* self);
};

/// DLPack's type and number of the device, or nothing if only its backend can read the buffer.
inline std::optional<std::pair<int32_t, int32_t>> device_of(const hxr_buffer& buffer) {
  const bool is_open = HXR_HAS(hxr_buffer, &buffer, address) && buffer.dlpack_type != 0;
  return is_open ? std::optional(std::pair(buffer.dlpack_type, buffer.dlpack_id)) : std::nullopt;
}

/// A capsule that keeps the result, whose one output is a buffer that has a `device_of`.
inline pybind11::capsule lend(const Result& result) {
  // By hxr_dtype: 0 is an integer, 1 an unsigned one, 2 a float, 4 a bfloat and 6 a bool.
  static constexpr std::array<uint8_t, 14> kKinds{0, 6, 0, 0, 0, 0, 1, 1, 1, 1, 2, 4, 2, 2};
  struct Loan : ManagedTensor {
    Result owner;
  };
  const TensorView tensor = result[0].tensor;
  const hxr_buffer& buffer = *tensor.buffer;
  ManagedTensor* loan = new Loan{
      {buffer.address, buffer.dlpack_type, buffer.dlpack_id, tensor.rank, kKinds.at(tensor.dtype),
       static_cast<uint8_t>(8 * size_of(tensor.dtype)), 1, tensor.dims, nullptr, 0, nullptr,
       [](ManagedTensor* self) { delete static_cast<Loan*>(self); }},
      result};
  // A consumer renames the capsule, and then calls the deleter itself.
  const auto drop_if_unused = [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, "dltensor") != 0) {
      auto* unused = static_cast<ManagedTensor*>(PyCapsule_GetPointer(capsule, "dltensor"));
      unused->deleter(unused);
    }
  };
  return pybind11::capsule(loan, "dltensor", +drop_if_unused);
}

}  // namespace hexrun::python::dlpack
