// Reads one HTTP/1.1 request from bytes as they arrive, with Boost.Beast.
#pragma once

#include <functional>
#include <memory>

#include "serve/message.hpp"

namespace hexrun::serve {

/// The limit on a request's line and headers together, and on a chunk's header or the trailers.
inline constexpr size_t kMostHeaderBytes = 64 << 10;

/// What the headers say about the exchange, and not about what is asked.
struct Framing {
  std::optional<uint64_t> length;  ///< Nothing if the body is chunked, or if there is none.
  bool keeps_alive = false;
  bool expects_continue = false;
};

class RequestParser {
 public:
  struct Events {
    std::function<void(const Framing&)> on_headers;  ///< They are then in the request.
    std::function<void(std::string_view)> on_body;   ///< With each piece.
  };

  RequestParser(Request& request, Events events);
  ~RequestParser();

  /// Returns how many bytes it used. Unless it is done, give the rest again with those that follow.
  /// Throws an HttpError if they are no request.
  size_t feed(std::string_view bytes);

  bool is_done() const;

 private:
  class Beast;

  std::unique_ptr<Beast> beast_;
};

}  // namespace hexrun::serve
