#include "elements.hpp"

#include <bit>
#include <charconv>

#include "common/onnx_dtype.hpp"
#include "hexrun/sdk/host.hpp"

namespace hexrun::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "ONNX's raw data is little-endian");

template <class T>
std::string_view list_bytes(const std::vector<T>& list) {
  return {reinterpret_cast<const char*>(list.data()), list.size() * sizeof(T)};
}

size_t external_number(const TensorProto& proto, Name key, size_t fallback) {
  const auto found = proto.external_data.find(key);
  if (found == proto.external_data.end()) {
    return fallback;
  }
  const Name digits = found->second;
  size_t number = 0;
  const auto [end, failure] = std::from_chars(digits.begin(), digits.end(), number);
  require(failure == std::errc() && end == digits.end(), "the external data's ", key,
          " must be a number of bytes, but is '", digits, "'");
  return number;
}

std::string_view external(const TensorProto& proto, const hxr_source& source, size_t needed) {
  require(proto.external_data.contains("location"),
          "the tensor is marked as external data, but has no location");
  const std::string location(proto.external_data.at("location"));
  const void* bytes = nullptr;
  size_t size = 0;
  sdk::check(source.map_file(&source, location.c_str(), &bytes, &size));

  const size_t offset = external_number(proto, "offset", 0);
  const size_t length = external_number(proto, "length", needed);
  require(offset <= size && length <= size - offset, "the external data needs ", length,
          " bytes at offset ", offset, " of '", location, "', but that file has only ", size,
          " and may be truncated");
  return {static_cast<const char*>(bytes) + offset, length};
}

}  // namespace

Elements::Elements(const TensorProto& proto, const hxr_source& source)
    : view_(from_onnx_dtype(proto.data_type), proto.dims) {
  const size_t needed = view_.bytes();
  std::string_view bytes;
  if (proto.is_external) {
    bytes = external(proto, source, needed);
  } else {
    bytes = proto.raw_data ? *proto.raw_data : typed(proto);
  }
  require(bytes.size() == needed, view_, " takes ", needed, " bytes, but the file holds ",
          bytes.size());
  view_.data = const_cast<char*>(bytes.data());
}

/// The integer fields also hold booleans, and the bits of 16-bit floats.
std::string_view Elements::typed(const TensorProto& proto) {
  if (view_.dtype == HXR_F32 || view_.dtype == HXR_F64) {
    return view_.dtype == HXR_F32 ? list_bytes(proto.floats) : list_bytes(proto.doubles);
  }
  for (const int64_t wide : proto.integers) {
    narrowed_.append(reinterpret_cast<const char*>(&wide), size_of(view_.dtype));
  }
  return narrowed_;
}

}  // namespace hexrun::onnx
