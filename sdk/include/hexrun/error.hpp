// The exception that stands for a failed status in C++, and short ways to throw it.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "hexrun/abi/types.h"

namespace hexrun {

/// The parts of a failure, as `hxr_error` describes them. One that is not known is empty.
struct ErrorFields {
  std::string reason;
  std::string file;
  std::string input;
  std::string device;
  std::string node;
  std::string op;
};

class Error : public std::runtime_error {
 public:
  [[gnu::cold]] Error(hxr_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}

  [[gnu::cold]] Error(hxr_status status, const std::string& message, ErrorFields fields)
      : std::runtime_error(message), status_(status), fields_(new ErrorFields(std::move(fields))) {}

  [[gnu::cold]] explicit Error(const hxr_error& error)
      : Error(error.status, or_empty(error.message),
              {or_empty(error.reason), or_empty(error.file), or_empty(error.input),
               or_empty(error.device), or_empty(error.node), or_empty(error.op)}) {}

  hxr_status status() const { return status_; }

  [[gnu::cold]] ErrorFields fields() const {
    return fields_ ? *fields_ : ErrorFields{what(), "", "", "", "", ""};
  }

  /// The same failure, with a message that says more.
  [[gnu::cold]] Error with_message(const std::string& message) const {
    return {status_, message, fields()};
  }

  /// The same failure, with this field set unless it is set already.
  [[gnu::cold]] Error with_field(std::string ErrorFields::*field, std::string_view value) const {
    ErrorFields more = fields();
    if ((more.*field).empty()) {
      more.*field = value;
    }
    return {status_, what(), std::move(more)};
  }

  /// The result borrows from this error.
  [[gnu::cold]] hxr_error to_abi() const noexcept {
    const auto part = [&](std::string ErrorFields::*field) {
      return fields_ && !(*fields_.*field).empty() ? (*fields_.*field).c_str() : nullptr;
    };
    return {sizeof(hxr_error),
            status_,
            what(),
            part(&ErrorFields::reason) != nullptr ? part(&ErrorFields::reason) : what(),
            part(&ErrorFields::file),
            part(&ErrorFields::input),
            part(&ErrorFields::device),
            part(&ErrorFields::node),
            part(&ErrorFields::op)};
  }

 private:
  static const char* or_empty(const char* part) { return part != nullptr ? part : ""; }

  hxr_status status_;
  std::shared_ptr<const ErrorFields> fields_;  ///< Shared, so that copying an Error cannot throw.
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

namespace detail {

/// A literal's length is part of its type. As a pointer, it shares one function with all others.
template <class Part>
using TextPart =
    std::conditional_t<std::is_same_v<std::decay_t<Part>, char*>, const char*, const Part&>;

template <class... Parts>
std::string concatenate(Parts... parts) {
  std::string out;
  (append_text(out, parts), ...);
  return out;
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void throw_error(hxr_status status, Parts... parts) {
  throw Error(status, concatenate<Parts...>(parts...));
}

}  // namespace detail

/// Joins strings, integers, shapes (as "[?,3,8]") and whatever else has an `append_text`.
template <class... Parts>
[[gnu::always_inline]] inline std::string text(const Parts&... parts) {
  return detail::concatenate<detail::TextPart<Parts>...>(parts...);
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
[[noreturn, gnu::always_inline]] inline void fail(hxr_status status, const Parts&... parts) {
  detail::throw_error<detail::TextPart<Parts>...>(status, parts...);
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
    throw error.with_message(text(parts..., ": ", error.what()));
  }
}

/// "node 'NAME'", or "node 'NAME' (OP)", goes before the message and into the fields.
[[gnu::cold, gnu::noinline]] inline Error at_node(const Error& error, std::string_view name,
                                                  std::string_view op = {}) {
  ErrorFields fields = error.fields();
  if (fields.node.empty()) {
    fields.node = name;
    fields.op = op;
  }
  const std::string kind = op.empty() ? "" : text(" (", op, ")");
  return {error.status(), text("node '", name, "'", kind, ": ", error.what()), std::move(fields)};
}

/// Calls `action`, which works on that node, and names the node in any Error from it.
template <class Action>
decltype(auto) in_node(const Action& action, std::string_view name, std::string_view op = {}) {
  try {
    return action();
  } catch (const Error& error) {
    throw at_node(error, name, op);
  }
}

}  // namespace hexrun
