// The table of device calls. The compiler knows no other way to an XPU, and a card and the emulator
// each implement it. Tensors are dense and row-major, and pointers are to the device's memory.
#pragma once

#include <map>
#include <mutex>

#include "hexrun/base/window.hpp"
#include "xpu/activations.hpp"

namespace hexrun::xpu {

using base::WindowAxis;

/// A tensor's maximum, which sets its int16 scale, is the largest of this many floats. Each
/// generation of card uses some of them.
inline constexpr int64_t kMaxSlots = 16;

/// The operands of a convolution or a matmul: y = activation(x * weights + bias + residual), in the
/// arithmetic that `int16_arithmetic.hpp` defines.
struct GemmOperands {
  const float* x;
  const float* x_max;  ///< If this is null, the device measures x.
  const int16_t* weights;
  const float* weights_max;
  const float* bias;      ///< This may be null.
  const float* residual;  ///< This may be null, and only a convolution has it. XDNN says "branch".
  XdnnActivation activation;
  float* y;
  float* y_max;  ///< The caller zeroes this, and it receives the largest absolute value of y.
};

/// A window that slides over images of [count, channels, height, width].
struct ImageWindow {
  int64_t output_height() const { return (height + y.before + y.after - y.span()) / y.stride + 1; }
  int64_t output_width() const { return (width + x.before + x.after - x.span()) / x.stride + 1; }

  int64_t count;
  int64_t channels;
  int64_t height;
  int64_t width;
  WindowAxis y;
  WindowAxis x;
};

/// The weights are [filters, channels / groups, height, width].
struct ConvShape {
  ImageWindow window;
  int64_t filters;
  int64_t groups;
};

/// x is [M, K], the weights are [N, K], and y is [M, N].
struct GemmShape {
  int64_t m;
  int64_t n;
  int64_t k;
};

struct DeviceTensor {
  const float* data;
  Shape shape;
};

/// The things that a card may lack: operators, by the vendor's names, and activations.
namespace feature {
inline constexpr std::string_view kConv = "conv2d_fusion";
inline constexpr std::string_view kMatMul = "fc_fusion";
inline constexpr std::string_view kMaxPool = "max_pool2d";
inline constexpr std::string_view kAveragePool = "avg_pool2d";
inline constexpr std::string_view kSoftmax = "softmax";
inline constexpr std::string_view kAdd = "broadcast_add";

inline std::string name_of(XdnnActivation::Kind kind) { return text("activation ", int32_t{kind}); }
}  // namespace feature

/// Any thread may use an engine. An operator may return as soon as it is queued, and a copy waits
/// for all that was queued before it. Every call throws if it fails.
class Engine {
 public:
  virtual ~Engine() = default;

  /// Keeps other threads' calls from coming between this one's, so that each sees its own faults.
  virtual std::unique_lock<std::recursive_mutex> reserve() = 0;

  /// The memory must not outlive the engine.
  virtual std::shared_ptr<std::byte> allocate(size_t bytes) = 0;
  virtual void upload(void* to, const void* from, size_t bytes) = 0;
  virtual void download(void* to, const void* from, size_t bytes) = 0;
  virtual void wait() = 0;

  virtual void convolve(const ConvShape& shape, const GemmOperands& operands) = 0;
  virtual void matmul(const GemmShape& shape, const GemmOperands& operands) = 0;
  virtual void max_pool(const ImageWindow& shape, const float* x, float* y) = 0;
  virtual void average_pool(const ImageWindow& shape, bool count_pads, const float* x,
                            float* y) = 0;
  virtual void softmax(const DeviceTensor& x, int64_t axis, float* y) = 0;

  /// The two tensors have the same rank, of at least 1, and are broadcast together.
  virtual void add(const DeviceTensor& a, const DeviceTensor& b, float* sum) = 0;

  /// The features that the engine does not offer, each with the reason.
  std::map<std::string, std::string, std::less<>> withheld;
};

}  // namespace hexrun::xpu
