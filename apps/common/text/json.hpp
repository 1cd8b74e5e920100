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

/// Without the library's own code before it.
inline std::string reason_of(const Json::exception& error) {
  const std::string message = error.what();
  return message.substr(message.find("] ") + 2);
}

}  // namespace hexrun
