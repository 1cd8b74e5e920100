// The options of a session, and how they combine with those of a package.
#pragma once

#include "loader/model.hpp"
#include "runners/runner.hpp"

namespace hexrun::core {

struct SessionOptions {
  DeviceRequest devices;
  PassOptions passes;
  bool allow_fallback = true;
  std::shared_ptr<ThreadArena> threads;
  size_t cached_shapes = 0;
  std::vector<std::string> fetches;
  size_t memory_limit = 0;
  uint64_t timeout_ms = 0;
  CancellationToken cancellation;  ///< Of the making of the session.
  std::set<int64_t> buckets;
};

/// Checks the options against the model, and takes those that are not given from its package.
/// `graph` is a copy of the model's. It stays prebuilt only as far as the options allow.
RunnerOptions settle_options(const Model& model, const SessionOptions& options, Graph& graph);

}  // namespace hexrun::core
