// A graph, compiled as far as its ranks and constants are known at load.
//
// What is left pending is its tail. The tail is compiled in the same way when a run first gives the
// missing facts, and is cached by them.
#pragma once

#include <mutex>

#include "run/lru_cache.hpp"
#include "run/request.hpp"

namespace hexrun::core {

struct CompileOptions {
  std::shared_ptr<const Registry> registry;
  std::vector<Device> devices;
  bool optimize = true;
  bool allow_fallback = true;
  size_t cached_shapes = 0;
};

class Executable {
 public:
  /// `options` must outlive it.
  Executable(std::unique_ptr<Graph> graph, const CompileOptions& options);

  /// May be called from any number of threads at once, within the session's.
  Tensors run(const Tensors& inputs, const RunContext& context) const;

  /// Adds what can be said without running. `inputs` may be empty.
  void explain(const Tensors& inputs, Trace& trace) const;

 private:
  void split_tail(Graph& graph);
  Tensors run_head(const Tensors& inputs, const RunContext& context) const;
  std::shared_ptr<const Executable> tail_for(const Tensors& inputs) const;

  const CompileOptions& options_;
  std::unique_ptr<const Schedule> head_;
  std::unique_ptr<const Graph> tail_;  ///< Null if nothing is pending. It reads the head's outputs.

  mutable std::mutex requests_mutex_;
  mutable std::vector<std::unique_ptr<Request>> idle_requests_;
  mutable std::mutex tails_mutex_;
  mutable LruCache<Executable> tails_;
};

}  // namespace hexrun::core
