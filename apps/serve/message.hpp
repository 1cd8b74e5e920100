// A request, a response, and what turns one into the other.
#pragma once

#include <chrono>
#include <map>
#include <optional>

#include "serve/http_error.hpp"
#include "serve/memory_budget.hpp"

namespace hexrun::serve {

using Clock = std::chrono::steady_clock;

/// Says where a body's JSON ends and its binary tensors start.
inline constexpr const char* kJsonLengthHeader = "Inference-Header-Content-Length";

/// The status under which a request is counted if its client has left. It is nginx's.
inline constexpr unsigned kClientLeft = 499;

struct Request {
  explicit Request(Budget& budget) : memory(budget) {}

  void check_wanted() const {
    if (is_abandoned) {
      throw HttpError(kClientLeft, "the client has left");
    }
  }

  std::string method;
  std::string path;
  std::optional<std::string> json_length;
  std::string content_encoding;
  Account memory;  ///< Pays for the body, the response and all between, and so must outlive them.
  Buffer body{&memory};
  Clock::time_point arrival = Clock::now();
  std::atomic<bool> is_abandoned = false;  ///< The event loop sets it while a worker reads it.
};

struct Response {
  unsigned status = 200;
  Buffer body;
  std::map<std::string, std::string> headers{{"Content-Type", "application/json"}};
};

/// Appends to `body`, and throws an HttpError once the client has left.
inline auto sink_of(const Request& request, Buffer& body) {
  return [&](std::string_view piece) {
    request.check_wanted();
    body.append(piece);
  };
}

/// Makes a response with a short body, which no account pays for.
Response text_response(unsigned status, std::string_view body);

Response error_response(unsigned status, std::string_view message);

/// Makes the response for the exception that is being handled.
Response failure_response();

/// What answers requests. Many threads call it at once.
class Service {
 public:
  virtual ~Service() = default;

  /// Whether the request must wait for a worker. Others are answered at once, without their bodies.
  virtual bool is_work(const Request& request) const = 0;

  /// This may use up the request's body. Throws what `failure_response` describes.
  virtual Response answer(Request& request) = 0;

  /// The server reports how each request ended, the server's own refusals too.
  virtual void record(const Request& request, unsigned status, Clock::duration taken) = 0;
};

}  // namespace hexrun::serve
