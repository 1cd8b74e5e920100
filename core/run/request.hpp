// All that one run in flight needs for itself: its steps, tensors and instances.
#pragma once

#include "compile/schedule.hpp"
#include "hexrun/hexrun.h"
#include "host/scratch_pool.hpp"
#include "host/stop.hpp"

namespace hexrun::core {

class Trace;

struct RunContext {
  uint32_t flags = 0;  ///< Those of `hxr_run_options`.
  Stop stop;
  Trace* trace = nullptr;        ///< Set if the run is to be reported.
  size_t* iterations = nullptr;  ///< Of all its loops so far. Set by the first graph that has any.
  uint64_t iteration = 0;        ///< As `hxr_call` has it.
};

/// Runs one request at a time, and is reused for the next, even after a failure.
class Request {
 public:
  /// Make it and run it within the session's threads.
  Request(const Schedule& schedule, size_t cached_shapes, ScratchPool& scratch);
  ~Request();

  /// An output may be one of `inputs` itself.
  Tensors run(const Tensors& inputs, const RunContext& context);

 private:
  class Steps;

  std::unique_ptr<Steps> steps_;
};

}  // namespace hexrun::core
