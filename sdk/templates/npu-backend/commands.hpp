// What the NPU runs: a list of commands on images of bytes, with the channels last.
//
// It has no floats. A command computes an integer sum for each result, and then requantises it:
//
//   y = clamp((sum x multiplier + offset) >> kShift, least, greatest)
//
// The offset holds the bias, the output's zero point and the half that rounds. An i8 tensor is read
// as u8 with its top bit flipped, so every zero point and bound here is from 0 to 255.
#pragma once

#include <hexrun/sdk/layer_plan.hpp>

namespace npu {

using hexrun::base::WindowAxis;
using hexrun::sdk::Address;

inline constexpr int kShift = 30;
inline constexpr size_t kMaxRank = 6;

/// The chip and its firmware. A package is good only for the target that it was compiled for.
inline constexpr const char* kTarget = "model-1";

struct Operand {
  Address address;
  int64_t flip = 0;  ///< 0x80 for i8.
  int64_t zero = 0;
  int64_t height = 1;
  int64_t width = 1;
  int64_t channels = 1;
  std::array<int64_t, kMaxRank> strides{};  ///< Only a copy has these.
};

struct Requantization {
  int64_t multiplier = 0;
  int64_t offset = 0;
};

struct Command {
  enum Kind : int64_t { kCopy, kConv, kAdd, kMaxPool, kAveragePool };

  Kind kind = kCopy;
  Operand x;
  Operand other;
  Operand y;
  int64_t images = 1;
  std::array<int64_t, kMaxRank> extents{1, 1, 1, 1, 1, 1};  ///< Of a copy.
  std::array<WindowAxis, 2> window;
  int64_t groups = 1;
  int64_t counts_pads = 0;
  Requantization requantization;  ///< A convolution has one for each channel, in its filter.
  int64_t other_multiplier = 0;
  int64_t least = 0;
  int64_t greatest = 255;
  int64_t filter = 0;  ///< Its place in the executable.
};

struct Filter {
  std::span<const int8_t> weights;  ///< [output][y][x][input of its group]
  std::span<const Requantization> channels;
};

/// It borrows all its parts, from the compiler's output or from a package.
struct Executable {
  uint64_t scratch_bytes = 0;
  std::span<const Command> commands;
  std::vector<Filter> filters;
};

inline hexrun::sdk::LayerRules rules() {
  using enum hexrun::base::OpKind;
  using hexrun::base::ActivationKind;
  return {.ops = {kConv, kMatMul, kAdd, kMaxPool, kAveragePool},
          .activations = {ActivationKind::kRelu, ActivationKind::kClamp},
          .dtype = HXR_I8,
          .needs_fixed_shapes = true};
}

}  // namespace npu
