// A transposed convolution as one plain convolution for each phase of its output, and the way that
// their results are put together.
#pragma once

#include "hexrun/base/phases.hpp"
#include "xpu/engine.hpp"

namespace hexrun::xpu {

struct Phase {
  /// Of one axis of the convolution's result: the part that is kept, and where it goes.
  struct Part {
    int64_t skipped;  ///< In place of negative padding, which the device lacks.
    int64_t count;
    int64_t first;
  };

  int64_t index;  ///< Among all the phases, in row-major order.
  Sliding sliding;
  Part rows;
  Part columns;
};

class Weaving {
 public:
  Weaving(const Sliding& transposed, const Shape& result);

  /// Copies the phases' results to the host, and the whole back.
  void run(Engine& engine, std::span<const float* const> parts, float* whole) const;

  std::vector<Phase> phases;  ///< Those that have any output.

 private:
  Sliding transposed_;
  int64_t planes_;
  int64_t height_;
  int64_t width_;
};

}  // namespace hexrun::xpu
