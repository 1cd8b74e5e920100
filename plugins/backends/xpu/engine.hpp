// The table of device calls. The compiler knows no other way to an XPU, and a card and the emulator
// each implement it. Tensors are dense and row-major, and pointers are to the device's memory.
#pragma once

#include <map>
#include <mutex>

#include "hexrun/base/window.hpp"

namespace hexrun::xpu {

using base::WindowAxis;

/// A maximum is the largest of this many floats. Each generation of card uses some of them.
inline constexpr int64_t kMaxSlots = 16;

/// The layout and the codes are the vendor's.
struct Activation {
  enum Kind : int32_t {
    kLinear = 0,
    kRelu = 1,
    kSigmoid = 2,
    kTanh = 3,
    kGelu = 4,
    kLeakyRelu = 5,
    kHardSwish = 14,
    kHardSigmoid = 15,
    kSwish = 16,
    kRelu6 = 17,
  };

  Kind kind = kLinear;
  float slope = 0;
};

/// y = activation(x times weights + bias + branch), by the contract of `contract.hpp`.
struct Product {
  const float* x;
  const float* x_max;  ///< If it is null, the device measures x.
  const int16_t* weights;
  const float* weights_max;
  const float* bias;    ///< May be null.
  const float* branch;  ///< May be null, and is for convolutions only.
  Activation activation;
  float* y;
  float* y_max;  ///< Zeroed by the caller. It receives the largest absolute value of y.
};

/// A window on images of [count, channels, height, width].
struct Sliding {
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
struct Convolution {
  Sliding sliding;
  int64_t filters;
  int64_t groups;
};

/// x is [rows, depth], and the weights are [columns, depth].
struct Dense {
  int64_t rows;
  int64_t columns;
  int64_t depth;
};

struct Operand {
  const float* data;
  Shape shape;
};

/// What a card may lack: the vendor's names of operators, and `name_of` an activation.
namespace feature {
inline constexpr std::string_view kConvolution = "conv2d_fusion";
inline constexpr std::string_view kDense = "fc_fusion";
inline constexpr std::string_view kMaxPool = "max_pool2d";
inline constexpr std::string_view kAveragePool = "avg_pool2d";
inline constexpr std::string_view kSoftmax = "softmax";
inline constexpr std::string_view kAdd = "broadcast_add";

inline std::string name_of(Activation::Kind kind) { return text("activation ", int32_t{kind}); }
}  // namespace feature

/// Any thread may use it. An operator may only be queued; copies wait for all that is before them.
/// Every call throws if it fails.
class Engine {
 public:
  virtual ~Engine() = default;

  /// Keeps other threads' calls from coming between this one's, so that each sees its own faults.
  virtual std::unique_lock<std::recursive_mutex> reserve() = 0;

  /// It must not outlive the engine.
  virtual std::shared_ptr<std::byte> allocate(size_t bytes) = 0;
  virtual void upload(void* to, const void* from, size_t bytes) = 0;
  virtual void download(void* to, const void* from, size_t bytes) = 0;
  virtual void wait() = 0;

  virtual void convolve(const Convolution& shape, const Product& product) = 0;
  virtual void multiply(const Dense& shape, const Product& product) = 0;
  virtual void max_pool(const Sliding& shape, const float* x, float* y) = 0;
  virtual void average_pool(const Sliding& shape, bool counts_pads, const float* x, float* y) = 0;
  virtual void softmax(const Operand& x, int64_t axis, float* y) = 0;

  /// The two have one rank, of at least 1, and are broadcast.
  virtual void add(const Operand& a, const Operand& b, float* sum) = 0;

  /// The features that it does not offer, and why.
  std::map<std::string, std::string, std::less<>> withheld;
};

}  // namespace hexrun::xpu
