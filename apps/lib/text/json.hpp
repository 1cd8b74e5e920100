// JSON whose objects keep their order.
#pragma once

#include <nlohmann/json.hpp>

namespace hexrun {

using Json = nlohmann::ordered_json;

/// Bytes that are not UTF-8 become U+FFFD.
inline std::string dump(const Json& document, int indent = 2) {
  return document.dump(indent, ' ', false, Json::error_handler_t::replace);
}

inline std::string dump_line(const Json& document) { return dump(document, -1); }

/// The JSON library's message, without the "[json.exception.NAME.ID]" that it starts with.
inline std::string reason_of(const Json::exception& error) {
  const std::string message = error.what();
  return message.substr(message.find("] ") + 2);
}

/// A number or a list of numbers, as a list.
template <class T>
std::vector<T> list_of(const Json& given) {
  return given.is_array() ? given.get<std::vector<T>>() : std::vector{given.get<T>()};
}

}  // namespace hexrun
