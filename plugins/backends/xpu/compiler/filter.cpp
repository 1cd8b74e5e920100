#include "xpu/compiler/layer.hpp"
#include "xpu/contract.hpp"

namespace hexrun::xpu {

Filter Filter::upload(Engine& engine, Shape shape, const int16_t* weights, float largest,
                      const float* bias) {
  constexpr int64_t kAlignedFloats = 16;
  std::vector<float> terms(kMaxSlots, largest);
  if (bias != nullptr) {
    terms.insert(terms.end(), bias, bias + shape[0]);
    terms.resize(base::divide_up(std::ssize(terms), kAlignedFloats) * kAlignedFloats);
  }
  const size_t term_bytes = terms.size() * sizeof(float);
  const size_t weight_bytes = count_elements(shape) * sizeof(int16_t);
  Filter filter{std::move(shape), engine.allocate(term_bytes + weight_bytes)};
  std::byte* start = filter.memory.get();
  engine.upload(start, terms.data(), term_bytes);
  engine.upload(start + term_bytes, weights, weight_bytes);
  filter.max = reinterpret_cast<const float*>(start);
  filter.bias = bias != nullptr ? filter.max + kMaxSlots : nullptr;
  filter.weights = reinterpret_cast<const int16_t*>(start + term_bytes);
  return filter;
}

Filter Filter::upload(Engine& engine, Shape shape, std::span<const float> weights, float largest,
                      const float* bias) {
  const auto whole = sdk::allocate<int16_t>(weights.size());
  quantize(weights, largest, whole.get());
  return upload(engine, std::move(shape), whole.get(), largest, bias);
}

}  // namespace hexrun::xpu
