// Runs a branch or a loop. Its bodies are graphs that are placed like any other.
#pragma once

#include "runtime/deferred_graph.hpp"

namespace hexrun::core {

class ControlFlow {
 public:
  ControlFlow(OutlinedControl node, const CompileOptions& options);

  /// `OutlinedControl::operands` describes the argument.
  Task<Tensors> run(const Tensors& operands, const RunContext& context) const;
  void explain(RunObserver& observer) const;

 private:
  struct Body {
    std::unique_ptr<DeferredGraph> graph;
    size_t first_capture;  ///< Among the operands.
    size_t num_captures;
  };

  static Tensors with_captures(const Body& body, Tensors inputs, const Tensors& operands);
  Task<Tensors> run_body(const Body& body, Tensors inputs, const Tensors& operands,
                         const RunContext& context) const;
  Tensors without_iterations(const Tensors& operands) const;
  Task<Tensors> run_loop(const Tensors& operands, const RunContext& context) const;
  int64_t read_condition(const Tensor& condition) const;

  const Host& host_;
  NodeLabel label_;
  bool is_loop_;
  size_t num_outputs_;
  size_t num_carried_;  ///< Of a loop's outputs. The others are scan outputs.
  std::vector<Body> bodies_;
};

}  // namespace hexrun::core
