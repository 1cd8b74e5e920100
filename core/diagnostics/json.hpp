// What the reports share. Only their own sources include this, since it is slow to compile.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "hexrun/tensor.hpp"

namespace hexrun::core {

using Json = nlohmann::ordered_json;

/// A model's names are not always UTF-8; bytes that are not become U+FFFD.
inline std::string dump(const Json& report) {
  return report.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// An unknown type, rank or extent is null.
inline Json describe(std::string_view name, const TensorView& tensor) {
  Json shape = tensor.has_rank() ? Json::array() : Json();
  for (const int64_t extent : tensor.shape()) {
    shape.push_back(is_known(extent) ? Json(extent) : Json());
  }
  return {{"name", name},
          {"dtype", is_dtype(tensor.dtype) ? Json(name_of(tensor.dtype)) : Json()},
          {"shape", shape}};
}

/// A sum of MACs is null if any term is.
inline void add_macs(Json& sum, const std::optional<uint64_t>& term) {
  sum = sum.is_null() || !term ? Json() : Json(sum.get<uint64_t>() + *term);
}

}  // namespace hexrun::core
