// A graph, compiled as far as its ranks and constants are known at load.
//
// That part is its head. Next come the branches and loops that read only the head's results, and
// then the tail: all that waits for those, or for a rank or a constant that only a run gives.
#pragma once

#include <optional>

#include "compile/lowering.hpp"
#include "compile/pins.hpp"
#include "run/control_flow.hpp"

namespace hexrun::core {

struct CompileOptions {
  std::shared_ptr<const Registry> registry;
  std::vector<Device> devices;
  bool optimize = true;
  bool allow_fallback = true;
  size_t cached_shapes = 0;
  std::optional<Ranges> int8;  ///< Set if products are to be quantised.
  Pins pins;
  ScratchPool* scratch = nullptr;
};

class Executable {
 public:
  /// `options` must outlive it. `depth` counts the graphs of which it is the tail, one within
  /// another.
  Executable(std::unique_ptr<Graph> graph, const CompileOptions& options, size_t depth = 0);

  /// May be called from any number of threads at once, within the session's.
  Tensors run(const Tensors& inputs, const RunContext& context) const;

  /// Adds what can be said without running. `inputs` may be empty.
  void explain(const Tensors& inputs, Trace& trace) const;

 private:
  /// Places in a run's list of results: those of the controls, of the middle, and then of the head.
  using Sources = std::vector<size_t>;

  struct Part {
    std::unique_ptr<const Deferred> graph;  ///< Null if there is no such part.
    Sources sources;
  };

  void split_tail(Graph& graph, size_t depth);
  Tensors run_head(const Tensors& inputs, const RunContext& context) const;

  const CompileOptions& options_;
  std::unique_ptr<const Schedule> head_;
  std::vector<std::pair<ControlFlow, Sources>> controls_;
  Part middle_;  ///< The first half of a tail that has been cut in two.
  Part tail_;
  size_t num_later_results_ = 0;

  mutable Mutex requests_mutex_;
  mutable std::vector<std::unique_ptr<Request>> idle_requests_;
};

}  // namespace hexrun::core
