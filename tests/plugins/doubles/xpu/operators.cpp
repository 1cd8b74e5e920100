// Stands in for libxpuapi: with LATER its later signatures, and otherwise those of 2022. The
// compiler mangles the names, and the arithmetic is the contract's in plain loops on int64.
// A fault of 99 gives results that are slightly wrong. WITHOUT_SOFTMAX leaves that operator out.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

#include "card.hpp"

#ifdef LATER
using I = int64_t;
#define AND_LATER(...) , __VA_ARGS__
#else
using I = int;
#define AND_LATER(...)
#endif

namespace baidu::xpu::api {

struct Context {};

struct Activation_t {
  int32_t type;
  float parameter;
};

using V = const std::vector<I>&;
using cf = const float*;

namespace {

constexpr int kInvalid = 1;
constexpr int kWrong = 99;

/// A second-generation card has six slots, and this one writes only the last.
constexpr int kSlots = 6;

template <class T>
T* at(T* pointer, int64_t count) {
  return pointer != nullptr ? static_cast<T*>(card::translate(pointer, count * sizeof(T)))
                            : nullptr;
}

float largest(cf values, int64_t count, float least = 0) {
  return std::accumulate(values, values + count, least,
                         [](float most, float x) { return std::max(most, std::abs(x)); });
}

float activated(float x, Activation_t activation) {
  const float sigmoid = 1 / (1 + std::exp(-x));
  // clang-format off
  switch (activation.type) {
    case 1:  return std::max(x, 0.0F);
    case 2:  return sigmoid;
    case 3:  return std::tanh(x);
    case 4:  return x * (1 + std::erf(x / std::sqrt(2.0F))) / 2;
    case 5:  return x < 0 ? x * activation.parameter : x;
    case 14: return x * std::clamp(x + 3, 0.0F, 6.0F) / 6;
    case 15: return std::clamp(x * activation.parameter + 0.5F, 0.0F, 1.0F);
    case 16: return x * sigmoid;
    case 17: return std::clamp(x, 0.0F, 6.0F);
    default: return x;
  }
  // clang-format on
}

struct Scaled {
  Scaled(cf x, int64_t count, cf x_max, cf w_max) {
    x = at(x, count);
    const float most =
        x_max != nullptr ? largest(at(x_max, kSlots), kSlots) : largest(x, count, 1e-30F);
    for (int64_t i = 0; i < count; ++i) {
      whole.push_back(std::lrint(std::fmax(std::fmin(x[i] * (32767 / most), 32767), -32767)));
    }
    scale = most * largest(at(w_max, kSlots), kSlots) * std::bit_cast<float>(0x30800200);
  }

  std::vector<int64_t> whole;
  float scale;
};

/// Queues `result(i)` for each element of y. `prepare` makes that function when the work is done.
template <class Prepare>
int submit(const char* name, float* y, int64_t count, float* y_max, const Prepare& prepare) {
  const int fault = card::fault_of(name);
  if (fault != 0 && fault != kWrong) {
    return fault;
  }
  card::defer([=] {
    const auto result = prepare();
    float* to = at(y, count);
    for (int64_t i = 0; i < count; ++i) {
      to[i] = result(i) * (fault == kWrong ? 1.01F : 1);
    }
    if (y_max != nullptr) {
      at(y_max, kSlots)[kSlots - 1] = largest(to, count);
    }
  });
  return 0;
}

struct Window {
  int64_t positions(int axis) const {
    const int64_t span = (size[axis] - 1) * dilation[axis] + 1;
    return ((axis == 0 ? height : width) + pad[2 * axis] + pad[2 * axis + 1] - span) /
               stride[axis] +
           1;
  }

  int64_t pixels() const { return positions(0) * positions(1); }

  /// Calls `visit(tap, cell)` for the taps that are not on padding.
  template <class Visit>
  void for_each_tap(int64_t pixel, const Visit& visit) const {
    for (int64_t tap = 0; tap < size[0] * size[1]; ++tap) {
      const int64_t y = pixel / positions(1) * stride[0] + tap / size[1] * dilation[0] - pad[0];
      const int64_t x = pixel % positions(1) * stride[1] + tap % size[1] * dilation[1] - pad[2];
      if (y >= 0 && y < height && x >= 0 && x < width) {
        visit(tap, y * width + x);
      }
    }
  }

  int64_t height;
  int64_t width;
  std::vector<I> size;
  std::vector<I> stride;
  std::vector<I> pad;
  std::vector<I> dilation{1, 1};
};

enum class Pooling : uint8_t { kMax, kMean, kMeanWithPads };

int pool(const char* name, Pooling kind, cf x, float* y, int64_t planes, const Window& window) {
  const int64_t cells = window.height * window.width;
  return submit(name, y, planes * window.pixels(), nullptr, [=] {
    return [=, from = at(x, planes * cells)](int64_t i) {
      float total = kind == Pooling::kMax ? -INFINITY : 0;
      int64_t count = 0;
      window.for_each_tap(i % window.pixels(), [&](int64_t, int64_t cell) {
        const float value = from[i / window.pixels() * cells + cell];
        total = kind == Pooling::kMax ? std::max(total, value) : total + value;
        ++count;
      });
      count = kind == Pooling::kMeanWithPads ? window.size[0] * window.size[1] : count;
      return kind == Pooling::kMax ? total : total / static_cast<float>(count);
    };
  });
}

int64_t size_of(V shape) {
  return std::accumulate(shape.begin(), shape.end(), I{1}, std::multiplies());
}

}  // namespace

Context* create_context() { return new Context(); }
void destroy_context(Context* context) { delete context; }

template <class TX, class TW, class TY, class TGEMM>
int conv2d_fusion(Context* /*context*/, const TX* x, const TW* w, TY* y, I n, I c, I height,
                  I width, I f, V size, V stride, V pad, V dilation, I group, cf x_max, cf w_max,
                  float* y_max, bool is_nchw, cf bias, const TY* branch,
                  const Activation_t& activation, cf branch_max AND_LATER(cf scale, I ld_out)) {
  if (!std::ranges::min({is_nchw, branch_max == nullptr, pad.size() == 4,
                         std::ranges::min(pad) >= 0 AND_LATER(scale == nullptr, ld_out == -1)})) {
    return kInvalid;
  }
  const Window window{height, width, size, stride, pad, dilation};
  const int64_t taps = size_of(size);
  const int64_t count = n * f * window.pixels();
  const float error =
      card::fault_of("activation" + std::to_string(activation.type)) != 0 ? 0.5F : 0;
  return submit("conv2d_fusion", y, count, y_max, [=] {
    return [=, input = Scaled(x, n * c * height * width, x_max, w_max),
            weights = at(w, f * c / group * taps), terms = at(bias, f),
            added = at(branch, count)](int64_t i) {
      const int64_t filter = i / window.pixels() % f;
      const int64_t first = i / window.pixels() / f * c + filter / (f / group) * (c / group);
      int64_t sum = 0;
      window.for_each_tap(i % window.pixels(), [&](int64_t tap, int64_t cell) {
        for (int64_t k = 0; k < c / group; ++k) {
          sum += input.whole[(first + k) * height * width + cell] *
                 weights[(filter * (c / group) + k) * taps + tap];
        }
      });
      const float real =
          static_cast<float>(sum) * input.scale + (terms != nullptr ? terms[filter] : 0);
      return activated(real + (added != nullptr ? added[i] : 0), activation) + error;
    };
  });
}

template <class TX, class TW, class TY, class TGEMM>
int fc_fusion(Context* /*context*/, const TX* x, const TW* w, TY* y, I m, I n, I k, bool x_trans,
              bool w_trans, cf x_max, cf w_max, float* y_max, I ldx, I ldw, I ldy, float alpha,
              float beta, cf bias, const Activation_t& activation,
              cf scale AND_LATER(cf scale_x, cf scale_w)) {
  if (x_trans || !w_trans || ldx != k || ldw != k || ldy != n || alpha != 1 || beta != 0 ||
      std::ranges::max({scale, cf() AND_LATER(scale_x, scale_w)}) != nullptr) {
    return kInvalid;
  }
  return submit("fc_fusion", y, m * n, y_max, [=] {
    return [=, input = Scaled(x, m * k, x_max, w_max), weights = at(w, n * k),
            terms = at(bias, n)](int64_t i) {
      const int64_t* row = &input.whole[i / n * k];
      const int64_t sum = std::inner_product(row, row + k, weights + i % n * k, int64_t{0});
      const float term = terms != nullptr ? terms[i % n] : 0;
      return activated(static_cast<float>(sum) * input.scale + term, activation);
    };
  });
}

#ifdef LATER
template <class T, class Index>
#else
using Index = int;
template <class T>
#endif
int max_pool2d(Context* /*context*/, const T* x, T* y, Index* indices, I n, I c, I height, I width,
               V size, V stride, V pad, bool is_nchw, cf /*x_max*/,
               float* /*y_max*/
                   AND_LATER(bool xpu1_pad, I ld_out)) {
  if (!std::ranges::min({is_nchw, indices == nullptr AND_LATER(xpu1_pad, ld_out == -1)})) {
    return kInvalid;
  }
  return pool("max_pool2d", Pooling::kMax, x, y, n * c, {height, width, size, stride, pad});
}

template <class T>
int avg_pool2d(Context* /*context*/, const T* x, T* y, I n, I c, I height, I width, V size,
               V stride, V pad, bool counts_pads, bool is_nchw, cf /*x_max*/, float* /*y_max*/) {
  const Pooling kind = counts_pads ? Pooling::kMeanWithPads : Pooling::kMean;
  return is_nchw ? pool("avg_pool2d", kind, x, y, n * c, {height, width, size, stride, pad})
                 : kInvalid;
}

template <class T>
int softmax(Context* /*context*/, const T* x, T* y, V shape, I axis) {
  const int64_t step = size_of({shape.begin() + axis + 1, shape.end()});
  return submit("softmax", y, size_of(shape), nullptr, [=] {
    return [=, from = at(x, size_of(shape))](int64_t i) {
      float sum = 0;
      for (int64_t k = 0; k < shape[axis]; ++k) {
        sum += std::exp(from[i + (k - i / step % shape[axis]) * step] - from[i]);
      }
      return 1 / sum;
    };
  });
}

template <class T>
int broadcast_add(Context* /*context*/, const T* x, const T* y, T* z, V x_shape, V y_shape) {
  if (x_shape.size() != y_shape.size() || x_shape.empty()) {
    return kInvalid;
  }
  std::vector<I> shape(x_shape.size());
  std::ranges::transform(x_shape, y_shape, shape.begin(), std::ranges::max);
  const auto place = [=](V own, int64_t i) {
    int64_t offset = 0;
    int64_t step = 1;
    for (size_t axis = shape.size(); axis-- > 0; i /= shape[axis], step *= own[axis]) {
      offset += i % shape[axis] % own[axis] * step;
    }
    return offset;
  };
  return submit("broadcast_add", z, size_of(shape), nullptr, [=] {
    return [=, a = at(x, size_of(x_shape)), b = at(y, size_of(y_shape))](int64_t i) {
      return a[place(x_shape, i)] + b[place(y_shape, i)];
    };
  });
}

/// Taking their addresses makes the library export them.
auto instantiations = std::tuple(
    &conv2d_fusion<float, int16_t, float, int16_t>, &fc_fusion<float, int16_t, float, int16_t>,
#ifndef WITHOUT_SOFTMAX
    &softmax<float>,
#endif
    &max_pool2d<float AND_LATER(int)>, &avg_pool2d<float>, &broadcast_add<float>);

}  // namespace baidu::xpu::api
