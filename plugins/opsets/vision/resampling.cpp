// Separable image resampling that gives the pixels of Pillow or of OpenCV. It filters along the
// rows, and then down the columns:
//
//   to[y, x] = Σ_i down[y][i] × (Σ_j across[x][j] × from[i, j])
//
// The weights sample one of these kernels, and are scaled to sum to 1:
//
//   linear   max(1 - |x|, 0)
//   cubic    Keys's cubic convolution (1981), with a = -0.75 in OpenCV and -0.5 in Pillow
//   Lanczos  sinc(x) sinc(x / n) for |x| < n (Duchon, 1979), with n = 4 in OpenCV and 3 in Pillow
//   Hamming  sinc(x) (0.54 + 0.46 cos πx) for |x| < 1
//
// Pillow stretches the kernel by the factor of a reduction, which antialiases, and OpenCV does not.
// Both compute in fixed point. Pillow's weights have 22 bits, and it rounds to 8 bits between the
// passes. OpenCV's have 11 bits, and it rounds only at the end.
#include "resampling.hpp"

#include <numbers>
#include <numeric>
#include <opencv2/imgproc.hpp>

namespace hexrun::vision {
namespace {

constexpr int kResultBits = 22;

/// The weights of neighbouring inputs in one output.
struct Taps {
  int first;
  std::vector<int32_t> weights;
};

struct Axis {
  int inputs;
  double step;   ///< Inputs for each output.
  double scale;  ///< Its inverse. Each library rounds one of the two first.
};

double sinc(double x) {
  return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x);
}

/// Keys's cubic convolution, whose slope at 1 is `a`.
double keys(double x, double a) {
  x = std::abs(x);
  return x < 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

double triangle(double x) { return std::max(1 - std::abs(x), 0.0); }

double lanczos(double x, double lobes) {
  return std::abs(x) < lobes ? sinc(x) * sinc(x / lobes) : 0;
}

double hamming(double x) {
  return std::abs(x) < 1 ? sinc(x) * (0.54F + 0.46F * std::cos(std::numbers::pi * x)) : 0;
}

struct Kernel {
  double radius;
  double (*at)(double distance);
};

/// The kernels, indexed by `Filter`. The nearest and area filters have none, since their taps
/// follow other rules.
constexpr std::array<Kernel, 11> kKernels{{
    {},
    {1, triangle},
    {2, [](double x) { return keys(x, -0.75); }},
    {},
    {4, [](double x) { return lanczos(x, 4); }},
    {},
    {0.5, [](double x) { return x > -0.5 && x <= 0.5 ? 1.0 : 0.0; }},
    {1, triangle},
    {1, hamming},
    {2, [](double x) { return keys(x, -0.5); }},
    {3, [](double x) { return lanczos(x, 3); }},
}};

/// Returns the fixed-point weights of the inputs from `first` up to `end`, scaled to sum to 1. The
/// weight of an input beyond an edge goes to the edge's pixel.
template <class Weigh>
Taps taps_over(int first, int end, const Axis& axis, int bits, const Weigh& weight_of) {
  const auto inside = [&](int input) { return std::clamp(input, 0, axis.inputs - 1); };
  std::vector<double> weights(inside(end - 1) - inside(first) + 1);
  for (int input = first; input < end; ++input) {
    weights[inside(input) - inside(first)] += weight_of(input);
  }
  const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
  Taps taps{inside(first)};
  for (const double weight : weights) {
    taps.weights.push_back(static_cast<int32_t>(std::lround(weight / sum * (1 << bits))));
  }
  return taps;
}

/// Computes the taps of each output along one axis, as the filter's own library does.
class Weigher {
 public:
  /// `shrinks` is false if either axis grows.
  Weigher(Filter filter, bool shrinks)
      : filter_(filter),
        kernel_(kKernels[static_cast<size_t>(filter)]),
        averages_(filter == Filter::kArea && shrinks) {}

  int bits() const { return averages_ || filter_ >= Filter::kPillowNearest ? kResultBits : 11; }

  std::vector<Taps> operator()(const Axis& axis, int first, int count) const {
    std::vector<Taps> all;
    // Pillow finds the nearest by a running sum, whose rounding decides ties.
    double centre = axis.step / 2;
    for (int output = 0; filter_ == Filter::kPillowNearest && output < first; ++output) {
      centre += axis.step;
    }
    for (int output = first; output < first + count; ++output, centre += axis.step) {
      if (filter_ == Filter::kNearest || filter_ == Filter::kPillowNearest) {
        const int input = cvFloor(filter_ == Filter::kNearest ? output * axis.step : centre);
        all.push_back({std::min(input, axis.inputs - 1), {1 << bits()}});
      } else if (filter_ == Filter::kArea) {
        all.push_back(covering(axis, output));
      } else {
        all.push_back(filter_ > Filter::kPillowNearest ? widened(axis, output)
                                                       : fixed(axis, output));
      }
    }
    return all;
  }

 private:
  Taps widened(const Axis& axis, int output) const {
    const double width = std::max(axis.step, 1.0);
    const double centre = (output + 0.5) * axis.step;
    const int first = std::max(cvFloor(centre - kernel_.radius * width + 0.5), 0);
    const int end = std::min(cvFloor(centre + kernel_.radius * width + 0.5), axis.inputs);
    return taps_over(first, end, axis, bits(),
                     [&](int input) { return kernel_.at((input - centre + 0.5) * (1 / width)); });
  }

  Taps fixed(const Axis& axis, int output) const {
    const auto centre = static_cast<float>((output + 0.5) * axis.step - 0.5);
    const auto radius = static_cast<int>(kernel_.radius);
    return taps_over(cvFloor(centre) + 1 - radius, cvFloor(centre) + 1 + radius, axis, bits(),
                     [&](int input) { return kernel_.at(input - double{centre}); });
  }

  /// Each input weighs what the output covers of it. Unless both axes shrink, OpenCV takes only
  /// two.
  Taps covering(const Axis& axis, int output) const {
    const double start = output * axis.step;
    const int first = cvFloor(start);
    if (averages_) {
      const double end = std::min<double>(start + axis.step, axis.inputs);
      return taps_over(first, cvCeil(end), axis, bits(), [&](double input) {
        return std::min(input + 1, end) - std::max(input, start);
      });
    }
    const double beyond = std::fmod(std::max(output + 1 - (first + 1) * axis.scale, 0.0), 1);
    return taps_over(first, first + 2, axis, bits(),
                     [&](int input) { return input == first ? 1 - beyond : beyond; });
  }

  Filter filter_;
  Kernel kernel_;
  bool averages_;
};

uint8_t level_of(int32_t sum) {
  return std::clamp((sum + (1 << (kResultBits - 1))) >> kResultBits, 0, UINT8_MAX);
}

void blend_across(const uint8_t* row, std::span<const Taps> across, bool rounds, int32_t* blended) {
  for (const Taps& taps : across) {
    std::array<int32_t, 3> sums{};
    const uint8_t* pixel = row + 3 * taps.first;
    for (const int32_t weight : taps.weights) {
      for (int32_t& sum : sums) {
        sum += weight * *pixel++;
      }
    }
    for (const int32_t sum : sums) {
      *blended++ = rounds ? level_of(sum) : sum;
    }
  }
}

/// The rows of the first pass are kept in a ring, for as long as the second needs them.
void blend(const cv::Mat& from, std::span<const Taps> across, std::span<const Taps> down,
           bool rounds, cv::Mat to) {
  constexpr size_t kLongestRing = 256;
  const auto count_of = [](const Taps& taps) { return taps.weights.size(); };
  const size_t slots = std::min(count_of(std::ranges::max(down, {}, count_of)), kLongestRing);
  Scratch ring({to.cols, static_cast<int>(slots)}, CV_32SC3);
  std::vector<int> held(slots, -1);
  std::vector<int32_t> sums(size_t{3} * to.cols);
  Pacer pacer;
  for (int y = 0; y < to.rows; ++y) {
    std::ranges::fill(sums, 0);
    int input = down[y].first;
    for (const int32_t weight : down[y].weights) {
      auto* row = ring.mat.ptr<int32_t>(static_cast<int>(input % slots));
      if (std::exchange(held[input % slots], input) != input) {
        pacer.stop_if_cancelled_before(across.size() * count_of(across[0]));
        blend_across(from.ptr(input), across, rounds, row);
      }
      pacer.stop_if_cancelled_before(sums.size());
      for (size_t i = 0; i < sums.size(); ++i) {
        sums[i] += weight * row[i];
      }
      ++input;
    }
    std::ranges::transform(sums, to.ptr(y), level_of);
  }
}

/// OpenCV is the faster, but makes the whole result, and does not look at the deadline.
bool suits_opencv(const cv::Mat& from, const Resizing& resizing, cv::Size wanted) {
  const int64_t most = wanted == resizing.size ? 1 << 24 : 1 << 22;
  return resizing.filter < Filter::kPillowNearest && cv::Size2l(resizing.size).area() <= most &&
         (resizing.filter != Filter::kArea || from.total() <= 1 << 25);
}

}  // namespace

void resample(const cv::Mat& from, const Resizing& resizing, cv::Point corner, cv::Mat to) {
  const auto [size, filter, exact_scale] = resizing;
  const cv::Rect part(corner, to.size());
  if (size == from.size()) {
    copy_pixels(from(part), to);
  } else if (suits_opencv(from, resizing, to.size())) {
    std::optional<Scratch> whole;
    cv::Mat made = size == to.size() ? to : whole.emplace(size, CV_8UC3).mat;
    cv::resize(from, made, exact_scale > 0 ? cv::Size() : size, exact_scale, exact_scale,
               static_cast<int>(filter));
    if (whole) {
      made(part).copyTo(to);
    }
  } else {
    const auto axis_of = [&](int inputs, int outputs) {
      const double scale = resizing.exact_scale > 0 ? resizing.exact_scale : 1.0 * outputs / inputs;
      const bool is_pillows = resizing.filter >= Filter::kPillowNearest;
      return Axis{inputs, is_pillows ? 1.0 * inputs / outputs : 1 / scale, scale};
    };
    const Axis across = axis_of(from.cols, size.width);
    const Axis down = axis_of(from.rows, size.height);
    const Weigher weigher(filter, across.step >= 1 && down.step >= 1);
    blend(from, weigher(across, corner.x, to.cols), weigher(down, corner.y, to.rows),
          weigher.bits() == kResultBits, to);
  }
}

}  // namespace hexrun::vision
