// The HTTP server: one thread's event loop for all connections, and workers for the queue's jobs.
#pragma once

#include <thread>

#include "serve/workers.hpp"

namespace hexrun::serve {

class HttpServer {
 public:
  /// Listens at once. Requests take their memory from `budget`, and work needs a slot in `queue`.
  HttpServer(const Options& options, Budget& budget, Queue& queue, Service& service);

  /// Refuses new requests, and waits until those that have begun are answered or late.
  ~HttpServer();

  const std::string& url() const;

 private:
  class Loop;

  std::unique_ptr<Loop> loop_;
  Workers workers_;
  std::thread thread_;
};

}  // namespace hexrun::serve
