#include "cpu/quantization/patterns.hpp"

#include "hexrun/base/operators.hpp"

namespace hexrun::cpu {
namespace {

using base::OpKind;

/// Fewer channels do not fill a vector, and are pooled faster as floats.
constexpr int64_t kMinPooledChannels = 16;

/// Returns nothing unless the node is of that kind, between bytes and f32 at an ordinary scale.
std::optional<ByteQuantization> grid_of(sdk::Node node, OpKind kind) {
  const auto grid = is(node, kind) ? byte_quantization_of(base::Quantize(node)) : std::nullopt;
  return grid && Requantization::suits(*grid) ? grid : std::nullopt;
}

}  // namespace

std::optional<QuantizedSumNodes> quantized_sum_from(sdk::Node dequantize) {
  const sdk::Node add =
      is(dequantize, OpKind::kDequantize) ? dequantize.output().only_user() : sdk::Node();
  if (!is(add, OpKind::kAdd)) {
    return std::nullopt;
  }
  const sdk::Value other = base::Binary(add).other_than(dequantize.output());
  sdk::Node last = add.output().only_user();
  Clamp clamp;
  if (const auto activation = base::as<base::Activation>(last)) {
    if (const auto bounds = activation->clamp_bounds()) {
      clamp = {static_cast<float>(bounds->min), static_cast<float>(bounds->max)};
      last = last.output().only_user();
    }
  }
  const auto left = grid_of(dequantize, OpKind::kDequantize);
  const auto right = grid_of(other.producer(), OpKind::kDequantize);
  const auto to = grid_of(last, OpKind::kQuantize);
  if (!left || !right || !to || !other.only_user()) {
    return std::nullopt;
  }
  return QuantizedSumNodes{{dequantize, other.producer()}, last, {*left, *right, clamp, *to}};
}

std::optional<QuantizedPoolNodes> quantized_pool_from(sdk::Node dequantize) {
  const auto from = grid_of(dequantize, OpKind::kDequantize);
  const sdk::Node pool = from ? dequantize.output().only_user() : sdk::Node();
  if (!is(pool, OpKind::kMaxPool, OpKind::kAveragePool)) {
    return std::nullopt;
  }
  const sdk::Node quantize = pool.output().only_user();
  const auto to = grid_of(quantize, OpKind::kQuantize);
  if (!to || pool.output().rank() < 3 || pool.output().shape()[1] < kMinPooledChannels) {
    return std::nullopt;
  }
  const Dims window = base::Pool(pool).kernel_shape();
  const auto is_short = [](int64_t taps) { return taps <= kMaxSummedBytes; };
  const bool suits = is(pool, OpKind::kMaxPool)
                         ? *from == *to
                         : window.size() <= 2 && std::ranges::all_of(window, is_short) &&
                               is_short(count_elements(window));
  return suits ? std::optional(QuantizedPoolNodes{pool, quantize, *from, *to}) : std::nullopt;
}

}  // namespace hexrun::cpu
