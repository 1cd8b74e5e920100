// Walks several strided operands together, a row at a time.
#pragma once

#include "hexrun/sdk/per_axis.hpp"

namespace hexrun::sdk {

/// In elements, as all strides here are.
inline Axes row_major_strides(Dims shape) {
  Axes strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  }
  return strides;
}

/// The strides that read an operand as if it had `rank` axes and were repeated along its 1s.
inline Axes broadcast_strides(Dims shape, Dims strides, size_t rank) {
  Axes result(rank, 0);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    result[rank - shape.size() + axis] = shape[axis] == 1 ? 0 : strides[axis];
  }
  return result;
}

inline Axes broadcast_strides(Dims shape, size_t rank) {
  return broadcast_strides(shape, row_major_strides(shape), rank);
}

/// Entry i of the result is entry `order[i]` of the list.
inline Axes permuted(Dims list, Dims order) {
  Axes result(order.size());
  std::ranges::transform(order, result.begin(), [&](int64_t index) { return list[index]; });
  return result;
}

template <size_t Operands>
class LoopNest {
 public:
  using Offsets = std::array<int64_t, Operands>;

  struct Loop {
    int64_t count = 1;
    Offsets steps{};
  };

  /// The last axis is the innermost. Neighbours that every operand walks as one axis are merged.
  LoopNest(Dims shape, const std::array<Axes, Operands>& strides) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      Loop loop{shape[axis]};
      std::ranges::transform(strides, loop.steps.begin(), [&](Dims list) { return list[axis]; });
      if (loop.count == 1) {
        continue;
      }
      if (!loops_.empty() && continues(loop, loops_.back())) {
        loop.count *= loops_.back().count;
        loops_.erase(loops_.size() - 1);
      }
      loops_.push_back(loop);
    }
  }

  std::span<const Loop> loops() const { return loops_; }

  /// Takes one loop out of the nest, for the caller to run. With none left, it is a loop of 1.
  Loop take(size_t index) {
    if (index >= loops_.size()) {
      return {};
    }
    const Loop loop = loops_[index];
    loops_.erase(index);
    return loop;
  }

  Loop take_innermost() { return take(loops_.size() - 1); }

  int64_t count() const {
    int64_t total = 1;
    for (const Loop& loop : loops_) {
      total *= loop.count;
    }
    return total;
  }

  /// Where each operand is at an iteration below `count()`.
  Offsets offsets(int64_t iteration) const {
    Offsets result{};
    for (size_t index = loops_.size(); index-- > 0; iteration /= loops_[index].count) {
      for (size_t operand = 0; operand < Operands; ++operand) {
        result[operand] += iteration % loops_[index].count * loops_[index].steps[operand];
      }
    }
    return result;
  }

  /// Calls `visit(offsets)` for every iteration, in order.
  template <class Visit>
  void for_each(const Visit& visit) const {
    LoopNest outer = *this;
    const Loop row = outer.take_innermost();
    for (int64_t index = 0, rows = outer.count(); index < rows; ++index) {
      Offsets at = outer.offsets(index);
      for (int64_t i = 0; i < row.count; ++i) {
        visit(at);
        std::ranges::transform(at, row.steps, at.begin(), std::plus());
      }
    }
  }

 private:
  static bool continues(const Loop& inner, const Loop& outer) {
    return std::ranges::equal(inner.steps, outer.steps, [&](int64_t step, int64_t next) {
      return step * inner.count == next;
    });
  }

  PerAxis<Loop> loops_;
};

}  // namespace hexrun::sdk
