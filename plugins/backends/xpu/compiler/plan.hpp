// The device calls of a partition for one set of shapes, and the places of its tensors.
#pragma once

#include <deque>
#include <functional>

#include "hexrun/sdk/backend.hpp"
#include "xpu/compiler/layer.hpp"

namespace hexrun::xpu {

/// What a program keeps on the device, besides its filters.
struct Constants {
  std::map<TensorId, std::shared_ptr<std::byte>> tensors;

  /// A single weight of 0, with a maximum of 1, which makes a convolution give just its residual.
  Filter zero_filter;
};

/// Where a tensor is in a run.
struct Place {
  float* in(std::byte* arena) const {
    return reinterpret_cast<float*>(constant != nullptr ? constant : arena + *offset);
  }

  std::byte* constant = nullptr;
  const size_t* offset = nullptr;
};

class Plan {
 public:
  using DeviceCall = std::function<void(Engine& engine, std::byte* arena)>;

  /// The calls point into the plan, so it cannot be copied or moved.
  Plan(const sdk::Graph& graph, const std::vector<Unit>& units, const Constants& constants,
       sdk::Shapes shapes);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  std::vector<std::vector<DeviceCall>> calls;  ///< Each unit has a list.
  std::vector<Place> inputs;
  std::vector<Place> outputs;

  /// The arena starts with this many floats for the layers' maxima, which each run must zero.
  size_t max_floats = 0;
  size_t arena_bytes = 0;

 private:
  class Planner;

  std::deque<size_t> offsets_;
};

}  // namespace hexrun::xpu
