#include "xpu/emulator/emulator.hpp"

#include <cmath>
#include <cstring>

#include "hexrun/sdk/loop_nest.hpp"
#include "xpu/emulator/exact_gemm.hpp"

namespace hexrun::xpu {
namespace {

using base::Range;

/// `reduce(plane, rows, columns)` gives the result of one window, from its part of an input plane.
template <class Reduce>
void pool(const ImageWindow& shape, const float* x, float* y, const Reduce& reduce) {
  const int64_t height = shape.output_height();
  const int64_t width = shape.output_width();
  constexpr int64_t kTapsBetweenPolls = 1 << 22;
  sdk::parallel_for(shape.count * shape.channels, [&](int64_t plane, size_t) {
    int64_t taps = 0;
    const float* inputs = x + plane * shape.height * shape.width;
    float* to = y + plane * height * width;
    const auto within = [](const WindowAxis& axis, int64_t position, int64_t extent) {
      const int64_t first = axis.index(position, 0);
      return Range{std::max<int64_t>(first, 0), std::min(first + axis.size, extent)};
    };
    for (int64_t row = 0; row < height; ++row) {
      for (int64_t column = 0; column < width; ++column) {
        if (taps += shape.y.size * shape.x.size; taps >= kTapsBetweenPolls) {
          taps = 0;
          sdk::stop_if_cancelled();
        }
        *to++ = reduce(inputs, within(shape.y, row, shape.height),
                       within(shape.x, column, shape.width));
      }
    }
  });
}

class Emulator : public Engine {
 public:
  std::unique_lock<std::recursive_mutex> reserve() override { return {}; }

  std::shared_ptr<std::byte> allocate(size_t bytes) override {
    return sdk::allocate<std::byte>(bytes);
  }

  void upload(void* to, const void* from, size_t bytes) override { std::memcpy(to, from, bytes); }
  void download(void* to, const void* from, size_t bytes) override { std::memcpy(to, from, bytes); }
  void wait() override {}

  void convolve(const ConvShape& shape, const GemmOperands& operands) override {
    emulate_conv(gemm_, shape, operands);
  }

  void matmul(const GemmShape& shape, const GemmOperands& operands) override {
    emulate_matmul(gemm_, shape, operands);
  }

  /// The maximum ignores a NaN.
  void max_pool(const ImageWindow& shape, const float* x, float* y) override {
    pool(shape, x, y, [&](const float* inputs, Range rows, Range columns) {
      float largest = -INFINITY;
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        for (int64_t column = columns.begin; column < columns.end; ++column) {
          largest = std::max(largest, inputs[row * shape.width + column]);
        }
      }
      return largest;
    });
  }

  void average_pool(const ImageWindow& shape, bool count_pads, const float* x, float* y) override {
    pool(shape, x, y, [&](const float* inputs, Range rows, Range columns) {
      double sum = 0;
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        for (int64_t column = columns.begin; column < columns.end; ++column) {
          sum += inputs[row * shape.width + column];
        }
      }
      const int64_t count = count_pads ? shape.y.size * shape.x.size : rows.size() * columns.size();
      return static_cast<float>(sum / static_cast<double>(count));
    });
  }

  void softmax(const DeviceTensor& x, int64_t axis, float* y) override {
    const int64_t length = x.shape[axis];
    const int64_t step = count_elements(Dims(x.shape).subspan(axis + 1));
    sdk::parallel_for(count_elements(x.shape) / length, [&](int64_t line, size_t) {
      const int64_t first = line / step * length * step + line % step;
      const int64_t end = first + length * step;
      float largest = -INFINITY;
      for (int64_t i = first; i < end; i += step) {
        largest = std::max(largest, x.data[i]);
      }
      double sum = 0;
      for (int64_t i = first; i < end; i += step) {
        y[i] = std::exp(x.data[i] - largest);
        sum += y[i];
      }
      for (int64_t i = first; i < end; i += step) {
        y[i] = static_cast<float>(y[i] / sum);
      }
    });
  }

  void add(const DeviceTensor& a, const DeviceTensor& b, float* sum) override {
    Shape shape(a.shape.size());
    std::ranges::transform(a.shape, b.shape, shape.begin(), std::ranges::max);
    sdk::LoopNest<2> rows(shape, {sdk::broadcast_strides(a.shape, shape.size()),
                                  sdk::broadcast_strides(b.shape, shape.size())});
    const auto row = rows.take_innermost();
    sdk::parallel_for(rows.count(), [&](int64_t index, size_t) {
      const auto [from_a, from_b] = rows.offsets(index);
      for (int64_t i = 0; i < row.count; ++i) {
        sum[index * row.count + i] =
            a.data[from_a + i * row.steps[0]] + b.data[from_b + i * row.steps[1]];
      }
    });
  }

 private:
  cpu::Int16Gemm gemm_;
};

}  // namespace

std::unique_ptr<Engine> open_emulator() { return std::make_unique<Emulator>(); }

}  // namespace hexrun::xpu
