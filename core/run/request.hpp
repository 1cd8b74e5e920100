// All that one run in flight needs for itself: a flow graph, instances and scratch memory.
#pragma once

#include "compile/schedule.hpp"
#include "hexrun/hexrun.h"

namespace hexrun::core {

class Trace;

struct RunContext {
  hxr_run_options options{};
  Trace* trace = nullptr;  ///< Set if the run is to be reported.
};

/// Runs one request at a time, and is reused for the next, even after a failure.
class Request {
 public:
  /// Make it and run it within the session's threads.
  Request(const Schedule& schedule, size_t cached_shapes);
  ~Request();

  /// An output may be one of `inputs` itself.
  Tensors run(const Tensors& inputs, const RunContext& context);

 private:
  class Flow;

  std::unique_ptr<Flow> flow_;
};

}  // namespace hexrun::core
