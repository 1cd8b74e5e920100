#include "passes/pipeline.hpp"

#include "ir/verify.hpp"
#include "passes/cse.hpp"
#include "passes/lowering.hpp"
#include "passes/probabilities.hpp"

namespace hexrun::core {
namespace {

void simplify(Legalizer& legalizer, const Pins& pins) {
  eliminate_common_subexpressions(legalizer.graph());
  rewrite_to_fixed_point(legalizer, pins);
}

void optimize(Legalizer& legalizer, const Pins& pins) {
  simplify(legalizer, pins);
  if (fold_late_constants(legalizer)) {
    simplify(legalizer, pins);
  }
  verify(legalizer.graph());
}

}  // namespace

void lower_and_optimize(Graph& graph, const Registry& registry, const PassOptions& options) {
  Legalizer legalizer(graph, registry);
  legalizer.postpones_late_folds = options.optimize;

  // 1. Lowering to `base`, with branch inlining, shape inference and constant folding.
  lower(legalizer, options.pins).throw_if_any("the model has unsupported operators:");
  if (graph.prebuilt) {
    return;
  }

  // 2. The analysis of outputs, while a softmax is still a softmax.
  mark_probabilities(graph, registry);

  // 3. Common subexpression elimination, and the op sets' rewrites.
  if (options.optimize) {
    optimize(legalizer, options.pins);
  }

  // 4. Quantisation, whose new nodes are optimised in turn.
  if (options.int8 && quantize_to_int8(legalizer, options.pins, *options.int8) &&
      options.optimize) {
    optimize(legalizer, options.pins);
  }
}

SplitGraph run_passes(std::unique_ptr<Graph> graph, const Registry& registry,
                      const PassOptions& options, size_t depth) {
  lower_and_optimize(*graph, registry, options);

  // 5. What needs a rank or a value from a run is set aside, and comes here again at that run.
  return split_off_deferred(std::move(graph), depth);
}

}  // namespace hexrun::core
