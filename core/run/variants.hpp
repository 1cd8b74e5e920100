// A session's graph, compiled for the optional inputs that runs feed. One that is left out stays a
// constant, which can be folded and packed, so each set of fed ones has a compiled variant.
#pragma once

#include "run/device_choice.hpp"

namespace hexrun::core {

class Variants {
 public:
  /// An optional input.
  struct Offer {
    std::string name;
    Tensor type;
  };

  /// Compiles the variant in which none is fed. `DeviceChoice` describes the other arguments.
  Variants(std::unique_ptr<Graph> graph, const std::vector<const Value*>& defaults,
           DeviceRequest request, CompileOptions options, const Threads& threads, const Stop& stop);

  const std::vector<Offer>& offers() const { return offers_; }

  /// `fed` has places among the offers, in order. They follow the graph's own inputs.
  std::shared_ptr<const DeviceChoice> with(const std::vector<size_t>& fed, const Stop& stop) const;

 private:
  std::unique_ptr<Graph> graph_with(const std::vector<size_t>& fed) const;

  std::vector<Offer> offers_;
  DeviceRequest request_;
  CompileOptions options_;
  const Threads& threads_;
  std::unique_ptr<const Graph> source_;  ///< Kept only if there are offers.
  HeldElements constants_;               ///< The source's.
  std::shared_ptr<const DeviceChoice> plain_;

  mutable Mutex mutex_;
  mutable LruCache<const DeviceChoice> others_;
};

}  // namespace hexrun::core
