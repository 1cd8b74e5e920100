// HTTP, on libmicrohttpd: receives whole requests within the limits, and drains before it stops.
#pragma once

#include <chrono>
#include <optional>

#include "serve/queue.hpp"
#include "serve/serve.hpp"

struct MHD_Daemon;

namespace hexrun::serve {

/// Says where a body's JSON ends and its binary tensors start.
inline constexpr const char* kJsonLengthHeader = "Inference-Header-Content-Length";

struct Request {
  std::string method;
  std::string path;
  std::optional<std::string> json_length;
  std::string body;  ///< Decompressed.
  std::chrono::steady_clock::time_point arrival = std::chrono::steady_clock::now();
};

struct Response {
  unsigned status = 200;
  std::string body;
  std::map<std::string, std::string> headers{{"Content-Type", "application/json"}};
};

Response error_response(unsigned status, std::string_view message);

/// Is called from many threads at once.
class Service {
 public:
  virtual ~Service() = default;

  virtual Response answer(const Request& request) = 0;

  /// Is told of each response, the server's own refusals too.
  virtual void record(const Request& request, unsigned status) = 0;
};

class HttpServer {
 public:
  /// Listens at once. Each POST needs a place in `queue`.
  HttpServer(const Options& options, Queue& queue, Service& service);

  /// Refuses new requests, and waits until those that have begun are answered.
  ~HttpServer();

  const std::string& url() const { return url_; }

 private:
  class Exchange;

  const size_t body_limit_;
  Queue& queue_;
  Service& service_;
  std::string url_;
  std::mutex mutex_;
  std::condition_variable has_ended_;
  size_t in_flight_ = 0;
  bool is_stopping_ = false;
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace hexrun::serve
