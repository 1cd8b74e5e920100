// Short names for reading protobuf with protozero, which a plugin that includes this must provide.
#pragma once

#include <protozero/pbf_reader.hpp>
#include <string_view>
#include <vector>

namespace hexrun::sdk::protobuf {

using protozero::pbf_reader;
using Wire = protozero::pbf_wire_type;

// A case label names a field's number and its wire type, so a field of another type is skipped.
constexpr uint32_t varint(uint32_t field) { return protozero::tag_and_type(field, Wire::varint); }
constexpr uint32_t fixed32(uint32_t field) { return protozero::tag_and_type(field, Wire::fixed32); }
constexpr uint32_t fixed64(uint32_t field) { return protozero::tag_and_type(field, Wire::fixed64); }
constexpr uint32_t bytes(uint32_t field) {
  return protozero::tag_and_type(field, Wire::length_delimited);
}

inline std::string_view view(pbf_reader& message) {
  const protozero::data_view found = message.get_view();
  return {found.data(), found.size()};
}

template <class T, class Packed>
void append(std::vector<T>& list, const Packed& packed) {
  std::copy(packed.begin(), packed.end(), std::back_inserter(list));
}

}  // namespace hexrun::sdk::protobuf
