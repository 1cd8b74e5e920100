// Keeps the operators within a run's deadline and its memory limit.
#pragma once

#include <opencv2/core.hpp>

#include "common/pacer.hpp"

namespace hexrun::vision {

using base::Pacer;

/// Calls `work` with ranges of rows, and looks at the deadline before each.
template <class Work>
void for_each_band(cv::Size size, const Work& work) {
  constexpr int kBandPixels = 1 << 20;
  const int rows = std::max(kBandPixels / size.width, 1);
  for (int top = 0; top < size.height; top += rows) {
    sdk::stop_if_cancelled();
    work(cv::Range(top, std::min(top + rows, size.height)));
  }
}

inline void copy_pixels(const cv::Mat& from, const cv::Mat& to) {
  for_each_band(to.size(), [&](cv::Range rows) { from.rowRange(rows).copyTo(to.rowRange(rows)); });
}

/// An uninitialised matrix that the memory limit counts.
struct Scratch {
  Scratch(cv::Size size, int type)
      : memory(sdk::allocate<uint8_t>(size_t{1} * size.width * size.height * CV_ELEM_SIZE(type))),
        mat(size, type, memory.get()) {}

  sdk::HostMemory<uint8_t> memory;
  cv::Mat mat;
};

/// Has the limit count memory that a library allocates for itself. The block that stands for it is
/// never touched, so it takes none.
class Reservation {
 public:
  explicit Reservation(size_t bytes) : block_(sdk::allocate<std::byte>(bytes + 1)) {}

 private:
  sdk::HostMemory<std::byte> block_;
};

}  // namespace hexrun::vision
