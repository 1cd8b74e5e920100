// The server's entry point. It is a library of its own, which `hexrun serve` loads.
#pragma once

#include "lib/deployment/config.hpp"

namespace hexrun::serve {

/// The command's table of options has the defaults.
struct Options {
  std::string host;
  uint16_t port;
  size_t running;  ///< How many requests run at once.
  size_t waiting;  ///< How many more may wait.
  size_t body_megabytes;
  double upload_timeout;  ///< The seconds within which a whole request must arrive.
};

}  // namespace hexrun::serve

/// Serves until SIGTERM or SIGINT, and then finishes the requests in flight. Throws hexrun::Error.
extern "C" [[gnu::visibility("default")]] void hexrun_serve(
    const hexrun::deploy::DeploymentConfig& config, const hexrun::serve::Options& options,
    void (*notice)(std::string_view));
