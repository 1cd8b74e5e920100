// Runs a branch or a loop. Its bodies are graphs that are placed like any other.
#pragma once

#include "run/deferred.hpp"

namespace hexrun::core {

class ControlFlow {
 public:
  /// The constants that the bodies capture become their own, so backends can pack them.
  ControlFlow(const Node& node, const CompileOptions& options);

  /// The values that `run` takes: the node's own inputs, and then the captures that are not
  /// constant. They are the node's graph's, and so do not outlive it.
  const Values& operands() const { return operands_; }

  Tensors run(const Tensors& operands, const RunContext& context) const;
  void explain(Trace& trace) const;

 private:
  struct Body {
    std::unique_ptr<Deferred> graph;
    size_t first_capture;  ///< Among the operands.
    size_t num_captures;
  };

  static Tensors with_captures(const Body& body, Tensors inputs, const Tensors& operands);
  Tensors run_body(const Body& body, Tensors inputs, const Tensors& operands,
                   const RunContext& context) const;
  Tensors without_iterations(const Tensors& operands) const;
  Tensors run_loop(const Tensors& operands, const RunContext& context) const;
  int64_t choice(const Tensor& selector) const;

  std::string label_;
  bool is_loop_;
  size_t num_outputs_;
  size_t num_carried_ = 0;  ///< Of a loop's outputs. The others are collected.
  Values operands_;
  std::vector<Body> bodies_;
};

}  // namespace hexrun::core
