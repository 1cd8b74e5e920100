// Cuts a batch into parts, where the graph provably treats its samples apart, and joins the parts'
// outputs.
//
// The proof infers every shape twice: for the whole batch and for a part. A tensor whose shape then
// differs must do so along one axis, in proportion to the samples, and is *cut* along it. A node
// with such a tensor must have its op set's word that its parts make up the whole: see `hxr_cut`.
// Shape arithmetic may count the samples, but only in order to give a shape.
#pragma once

#include "base/lru_cache.hpp"
#include "partition/partitioning.hpp"
#include "runtime/compile_options.hpp"

namespace hexrun::core {

class SampleCuts {
 public:
  /// For each output, the axis along which it is cut, or HXR_CUT_NONE.
  using Axes = std::vector<int32_t>;

  /// Make it within the session's threads. It keeps none of the weights.
  SampleCuts(const Graph& source, const CompileOptions& options);

  /// The common extent of the inputs whose first axis is open. It is 0 if no cut is possible.
  int64_t common_batch(const Tensors& inputs) const;

  int64_t count_samples(const Tensors& inputs) const {
    return std::max<int64_t>(common_batch(inputs), 1);
  }

  /// Returns nothing unless a part of `samples` is sure to give its share of the whole's outputs.
  std::optional<Axes> prove(const Tensors& inputs, int64_t samples) const;

  /// Whether some input has an open first axis, in a graph that could be cut at all.
  bool is_possible() const { return graph_ != nullptr; }

  /// The inputs for the samples from `first` on. The first borrows their elements.
  Tensors part_of(const Tensors& inputs, int64_t first, int64_t samples) const;
  Tensors copy_part(const Tensors& inputs, int64_t first, int64_t samples) const;

  /// Repeats the first sample until there are that many. Zeros might be no valid input.
  Tensors padded(Tensors inputs, int64_t samples) const;

  static Tensors copy_whole(Tensors inputs);

  /// With no axes, there is one part, which is the whole.
  static Tensors join(const std::vector<Tensors>& parts, const Axes& axes);

 private:
  Tensors by_id(const Tensors& inputs) const;
  std::optional<Axes> find_axes(const Tensors& whole, const Tensors& part, int64_t all,
                                int64_t samples) const;

  std::shared_ptr<const Registry> registry_;
  std::unique_ptr<Graph> graph_;  ///< Null if no cut is possible.
  Stage stage_;
  std::vector<bool> is_batched_;  ///< For each input.

  mutable ForkSafeMutex mutex_;
  mutable LruCache<std::optional<Axes>> proofs_;
};

}  // namespace hexrun::core
