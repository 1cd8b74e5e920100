// The server's entry point. It is a library of its own, which `hexrun serve` loads.
#pragma once

#include "text/json.hpp"

namespace hexrun::serve {

struct Options {
  std::string host = "127.0.0.1";
  uint16_t port = 8000;
  size_t running = 2;
  size_t waiting = 128;
  size_t body_megabytes = 64;
  double upload_timeout = 30;  ///< Seconds, for a whole request's upload.
};

}  // namespace hexrun::serve

/// Serves until SIGTERM or SIGINT, and then finishes the requests in flight. Throws hexrun::Error.
extern "C" [[gnu::visibility("default")]] void hexrun_serve(const hexrun::Json& config,
                                                            const hexrun::serve::Options& options,
                                                            void (*notice)(std::string_view));
