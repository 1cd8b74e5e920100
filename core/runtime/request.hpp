// All that one run of a schedule needs for itself: its flow graph, its tensors, and its cache of
// plans. Runs at the same time have a request each.
#pragma once

#include "runtime/compile_options.hpp"
#include "runtime/run_context.hpp"

namespace hexrun::core {

/// Serves one run at a time, and is reused for the next, even after a failure.
class Request {
 public:
  Request(const Schedule& schedule, const CompileOptions& options);
  ~Request();

  /// An output may be one of `inputs` itself.
  Task<Tensors> run(const Tensors& inputs, const RunContext& context);

 private:
  class State;

  std::unique_ptr<State> state_;
};

}  // namespace hexrun::core
