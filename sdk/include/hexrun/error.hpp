// The exception that stands for a failed status in C++, and short ways to throw it.
#pragma once

#include <concepts>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "hexrun/abi/types.h"

namespace hexrun {

class Error : public std::runtime_error {
 public:
  Error(hxr_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}

  hxr_status status() const { return status_; }

 private:
  hxr_status status_;
};

inline void append_text(std::string& out, std::string_view part) { out += part; }

inline void append_text(std::string& out, std::integral auto part) { out += std::to_string(part); }

inline void append_text(std::string& out, std::span<const int64_t> list) {
  out += '[';
  for (size_t i = 0; i < list.size(); ++i) {
    out += i > 0 ? "," : "";
    out += list[i] == HXR_UNKNOWN ? "?" : std::to_string(list[i]);
  }
  out += ']';
}

/// Joins strings, integers, shapes (as "[?,3,8]") and whatever else has an `append_text`.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::string out;
  (append_text(out, parts), ...);
  return out;
}

template <class Strings>
std::string join(const Strings& strings, std::string_view separator = ", ") {
  std::string out;
  std::string_view before;
  for (const auto& string : strings) {
    out += text(before, string);
    before = separator;
  }
  return out;
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(hxr_status status, const Parts&... parts) {
  throw Error(status, text(parts...));
}

/// Checks a model or an input. The message is put together only on failure.
template <class... Parts>
void require(bool valid, const Parts&... parts) {
  if (!valid) {
    fail(HXR_ERROR_INVALID, parts...);
  }
}

/// Declines something that is valid, but not implemented here.
template <class... Parts>
void supported_if(bool implemented, const Parts&... parts) {
  if (!implemented) {
    fail(HXR_ERROR_UNSUPPORTED, parts...);
  }
}

/// Calls `action`, and puts `parts` before the message of any Error from it.
template <class Action, class... Parts>
decltype(auto) in_context(const Action& action, const Parts&... parts) {
  try {
    return action();
  } catch (const Error& error) {
    fail(error.status(), parts..., ": ", error.what());
  }
}

}  // namespace hexrun
