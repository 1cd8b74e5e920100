#include "xpu/compiler/weights.hpp"

#include "hexrun/base/phases.hpp"
#include "hexrun/sdk/cache_line.hpp"
#include "xpu/int16_arithmetic.hpp"

namespace hexrun::xpu {
namespace {

Filter quantize_and_upload(Engine& engine, Shape shape, std::span<const float> weights,
                           float largest, const float* bias) {
  const auto integers = sdk::allocate<int16_t>(weights.size());
  quantize(weights, largest, integers.get());
  return upload_filter(engine, std::move(shape), integers.get(), largest, bias);
}

/// The model's matrix is [K, N], and the device wants [N, K].
Filter upload_matrix(Engine& engine, const TensorView& weights, const float* bias) {
  const std::span<const float> values = weights.elements<const float>();
  const int64_t k = weights.dims[0];
  const int64_t n = weights.dims[1];
  std::vector<float> transposed(values.size());
  for (int64_t row = 0; row < k; ++row) {
    for (int64_t column = 0; column < n; ++column) {
      transposed[column * k + row] = values[row * n + column];
    }
  }
  return quantize_and_upload(engine, {n, k}, transposed, largest_magnitude(values), bias);
}

/// Makes a plain convolution's filter for each phase of a transposed one, whose weights are
/// [inputs, outputs / groups, height, width]. A phase that no tap reaches gets one tap of 0. All
/// the phases share the maximum of the whole tensor.
std::vector<Filter> upload_phases(Engine& engine, const Layer& layer, const TensorView& weights,
                                  const float* bias) {
  const std::span<const float> values = weights.elements<const float>();
  const int64_t channels = weights.dims[0] / layer.groups;
  const int64_t outputs = weights.dims[1];
  const float largest = largest_magnitude(values);
  std::vector<Filter> filters;
  for (int64_t phase = 0; phase < layer.y.stride * layer.x.stride; ++phase) {
    const Shape taps_y = base::taps_of_phase(layer.y, phase / layer.x.stride);
    const Shape taps_x = base::taps_of_phase(layer.x, phase % layer.x.stride);
    const Shape shape{layer.groups * outputs, channels, std::max<int64_t>(std::ssize(taps_y), 1),
                      std::max<int64_t>(std::ssize(taps_x), 1)};
    std::vector<float> own;
    for (int64_t i = 0; i < shape[0] * channels; ++i) {
      const int64_t filter = i / channels;
      const int64_t window =
          (filter / outputs * channels + i % channels) * outputs + filter % outputs;
      for (const int64_t y : taps_y) {
        for (const int64_t x : taps_x) {
          own.push_back(values[(window * layer.y.size + y) * layer.x.size + x]);
        }
      }
    }
    own.resize(count_elements(shape));
    filters.push_back(quantize_and_upload(engine, shape, own, largest, bias));
  }
  return filters;
}

}  // namespace

// The block holds the maximum's slots, the bias, and then the weights, each on a cache line.
Filter upload_filter(Engine& engine, Shape shape, const int16_t* weights, float largest,
                     const float* bias) {
  constexpr int64_t kAlignedFloats = sdk::kPerCacheLine<float>;
  std::vector<float> floats(kMaxSlots, largest);
  if (bias != nullptr) {
    floats.insert(floats.end(), bias, bias + shape[0]);
    floats.resize(base::divide_up(std::ssize(floats), kAlignedFloats) * kAlignedFloats);
  }
  const size_t float_bytes = floats.size() * sizeof(float);
  const size_t weight_bytes = count_elements(shape) * sizeof(int16_t);
  Filter filter{std::move(shape), engine.allocate(float_bytes + weight_bytes)};
  std::byte* start = filter.memory.get();
  engine.upload(start, floats.data(), float_bytes);
  engine.upload(start + float_bytes, weights, weight_bytes);
  filter.max = reinterpret_cast<const float*>(start);
  filter.bias = bias != nullptr ? filter.max + kMaxSlots : nullptr;
  filter.weights = reinterpret_cast<const int16_t*>(start + float_bytes);
  return filter;
}

std::vector<Filter> upload_weights(Engine& engine, const Layer& layer, Value weights, Value bias) {
  const sdk::Constant loaded = weights.load();
  const sdk::Constant loaded_bias = bias ? bias.load() : sdk::Constant();
  const auto* biases = static_cast<const float*>(loaded_bias.data);
  if (layer.kind == Layer::kConvTranspose) {
    return upload_phases(engine, layer, loaded, biases);
  }
  if (layer.kind == Layer::kMatMul) {
    return {upload_matrix(engine, loaded, biases)};
  }
  const std::span<const float> values = loaded.elements<const float>();
  return {quantize_and_upload(engine, {loaded.dims[0], loaded.dims[1], layer.y.size, layer.x.size},
                              values, largest_magnitude(values), biases)};
}

}  // namespace hexrun::xpu
