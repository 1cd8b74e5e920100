// A backend of plain loops, on the SDK's layers: the device `loops` in f32 or, if it is built with
// LOOPS_HALVES, the device `halves`, which takes nothing but f16.
#include <cmath>

#include "hexrun/sdk/layer_backend.hpp"
#include "internal/float16.hpp"

namespace {

using namespace hexrun;
using namespace hexrun::sdk;
using base::ActivationKind;
using base::OpKind;

#ifdef LOOPS_HALVES
constexpr const char* kName = "halves";
constexpr hxr_dtype kType = HXR_F16;
#else
constexpr const char* kName = "loops";
constexpr hxr_dtype kType = HXR_F32;
#endif

float load(const void* tensor, int64_t index) {
  return kType == HXR_F16 ? decode_float16(kType, static_cast<const uint16_t*>(tensor)[index])
                          : static_cast<const float*>(tensor)[index];
}

void store(void* tensor, int64_t index, float value) {
  if (kType == HXR_F16) {
    static_cast<uint16_t*>(tensor)[index] = encode_float16(kType, value);
  } else {
    static_cast<float*>(tensor)[index] = value;
  }
}

class Kernel {
 public:
  Kernel(const Step& step, const void* weights, const void* bias)
      : step_(step), layer_(*step.layer), weights_(weights), bias_(bias) {}

  void run(const void* x, const void* other, void* y) {
    x_ = x;
    const bool has_channels = layer_.is_linear() || layer_.is_pool();
    const int64_t channels = has_channels ? step_.y.shape[1] : 1;
    for (int64_t pixel = 0; pixel < step_.y.size() / channels; ++pixel) {
      find_taps(pixel);
      for (int64_t channel = 0; channel < channels; ++channel) {
        const int64_t index = pixel * channels + channel;
        float value = has_channels ? combine(channel) : load(x, index);
        float term = other != nullptr ? load(other, index) : 0;
        value = with_other(value, term);
        value = activated(value);
        store(y, index, value);
      }
    }
  }

 private:
  static constexpr int64_t kPadding = -1;

  /// Finds where each tap's pixel starts. A matmul has one tap, which is its row.
  void find_taps(int64_t pixel) {
    taps_ = {0};
    for (size_t axis = step_.window.size(); axis-- > 0; pixel /= step_.y.shape[axis + 2]) {
      const base::WindowAxis& window = step_.window[axis];
      std::vector<int64_t> wider;
      for (int64_t tap = 0; tap < window.size; ++tap) {
        int64_t place = window.index(pixel % step_.y.shape[axis + 2], tap);
        const bool is_inside = place >= 0 && place < step_.x.shape[axis + 2];
        for (const int64_t inner : taps_) {
          wider.push_back(is_inside && inner != kPadding ? inner + place * step_.x.strides[axis + 2]
                                                         : kPadding);
        }
      }
      taps_ = std::move(wider);
    }
    start_ = pixel * step_.x.strides[0];
  }

  float combine(int64_t channel) const {
    return layer_.is_pool() ? pool(channel) : multiply(channel);
  }

  float multiply(int64_t channel) const {
    const int64_t outputs = step_.y.shape[1];
    int64_t depth = step_.x.shape[1] / layer_.groups;
    int64_t first = start_ + channel / (outputs / layer_.groups) * depth;
    const bool is_conv = layer_.op == OpKind::kConv;
    const int64_t stride = is_conv ? std::ssize(taps_) : outputs;
    const int64_t column = is_conv ? channel * depth * stride : channel;
    double sum = bias_ != nullptr ? load(bias_, channel) : 0;
    for (int64_t tap = 0; tap < std::ssize(taps_); ++tap) {
      for (int64_t k = 0; k < depth && taps_[tap] != kPadding; ++k) {
        sum += load(x_, first + taps_[tap] + k) * load(weights_, column + k * stride + tap);
      }
    }
    return static_cast<float>(sum);
  }

  float pool(int64_t channel) const {
    double sum = 0;
    float largest = -INFINITY;
    int64_t count =
        std::ssize(taps_) - (layer_.counts_pads ? 0 : std::ranges::count(taps_, kPadding));
    for (const int64_t tap : taps_) {
      if (tap != kPadding) {
        const float value = load(x_, start_ + tap + channel);
        sum += value;
        largest = std::isnan(value) || value > largest ? value : largest;
      }
    }
    return layer_.op == OpKind::kMaxPool ? largest
                                         : static_cast<float>(sum / static_cast<double>(count));
  }

  float with_other(float value, float term) const {
    if (layer_.op == OpKind::kSub) {
      return value - term;
    }
    return layer_.op == OpKind::kMul ? value * term : value + term;
  }

  float activated(float value) const {
    if (!layer_.activation) {
      return value;
    }
    auto [kind, least, greatest] = *layer_.activation;
    if (kind == ActivationKind::kRelu) {
      return value < 0 ? 0 : value;
    }
    return std::min(std::max(value, least), greatest);
  }

  const Step& step_;
  const Layer& layer_;
  const void* weights_;
  const void* bias_;
  const void* x_ = nullptr;
  int64_t start_ = 0;  ///< Of the image, or of the row.
  std::vector<int64_t> taps_;
};

struct Loops {
  using Kernel = ::Kernel;

  static DeviceInfo device() {
    return {kName, "Plain loops", kType == HXR_F16 ? HXR_DEVICE_F16_BORDERS : 0};
  }

  static LayerRules rules() {
    return {.ops = {OpKind::kConv, OpKind::kMatMul, OpKind::kMaxPool, OpKind::kAveragePool,
                    OpKind::kAdd, OpKind::kSub, OpKind::kMul},
            .activations = {ActivationKind::kRelu, ActivationKind::kClamp},
            .dtype = kType,
            .fuses_residual = true};
  }

  static void supports(const Layer& /*layer*/) {}
};

constexpr hxr_backend kBackend = BackendAdapter<LayerDevice<Loops>>::table({kName});

}  // namespace

const hxr_plugin* hexrun_plugin(const hxr_host* table) {
  return describe_plugin(table, [] { return PluginContents{.name = kName, .backend = &kBackend}; });
}
