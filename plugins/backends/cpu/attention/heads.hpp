// The operands of attention, as they are in one run.
#pragma once

#include "cpu/attention/kernels.hpp"
#include "cpu/runtime/frame.hpp"

namespace hexrun::cpu {

/// A tensor of [batch, heads, tokens, size], whose last axis is contiguous. A stride is 0 along an
/// axis that is broadcast.
template <class T>
struct Heads {
  /// For a dense tensor, or one with the given strides. Each axis of one element is broadcast.
  static Heads of(T* data, Dims shape, Dims strides) {
    const auto stride = [&](size_t axis) { return shape[axis] == 1 ? 0 : strides[axis]; };
    return {data, stride(0), stride(1), stride(2)};
  }
  static Heads of(T* data, Dims shape) {
    return of(data, shape, Axes{shape[1] * shape[2] * shape[3], shape[2] * shape[3], shape[3]});
  }

  operator Heads<const T>() const { return {data, batch_stride, head_stride, token_stride}; }

  T* at(int64_t batch, int64_t head, int64_t token) const {
    return data + batch * batch_stride + head * head_stride + token * token_stride;
  }

  T* data = nullptr;
  int64_t batch_stride = 0;
  int64_t head_stride = 0;
  int64_t token_stride = 0;
};

inline Heads<float> heads_of(const Frame& frame, const View& view) {
  return Heads<float>::of(frame.data<float>(view), view.shape, view.strides);
}

/// Rotary position embedding. With no tables, it only copies.
struct Rotation {
  /// Writes one head of one token.
  void apply(const AttentionKernels& kernels, int64_t batch, int64_t token,
             std::span<const float> from, float* to) const {
    if (width > 0) {
      kernels.rotate(from.data(), cosines.at(batch, 0, token), sines.at(batch, 0, token), width,
                     is_interleaved, to);
    }
    std::copy(from.begin() + width, from.end(), to + width);
  }

  Heads<const float> cosines;
  Heads<const float> sines;
  int64_t width = 0;
  bool is_interleaved = false;
};

}  // namespace hexrun::cpu
