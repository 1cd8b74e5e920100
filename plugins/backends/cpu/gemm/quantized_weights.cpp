#include "cpu/gemm/quantized_weights.hpp"

#include <numeric>

namespace hexrun::cpu {
namespace {

/// Returns an entry for each output, from a parameter that may have just one.
template <class T>
std::vector<T> per_output(Value parameter, const WeightSource& source) {
  std::vector<T> list = parameter.load().to_vector<T>();
  list.resize(source.groups * source.layout.n, T{list[0]});
  return list;
}

/// Whether the inputs lie mostly near the least integer, as those after a ReLU do.
bool has_small_inputs(const base::Linear& node) {
  constexpr double kSmallZeroPoint = 32;
  const std::optional<double> zero = node.x_zero().scalar();
  return zero && *zero + (node.x_zero().dtype() == HXR_I8 ? kSignFlip : 0) <= kSmallZeroPoint;
}

/// Each row of the weights has an even length.
ByteWeightBounds bounds_of(std::span<const int8_t> weights) {
  int largest = 0;
  int largest_pair = 0;
#pragma omp simd reduction(max : largest, largest_pair)
  for (size_t i = 0; i < weights.size() / 2; ++i) {
    const int sum = std::abs(weights[2 * i] + weights[2 * i + 1]);
    const int difference = std::abs(weights[2 * i] - weights[2 * i + 1]);
    largest = std::max(largest, (sum + difference) / 2);
    largest_pair = std::max(largest_pair, sum);
  }
  return {largest, largest_pair <= 128};
}

}  // namespace

QuantizedWeights::QuantizedWeights(const base::Linear& node, WeightSource layout, Value bias)
    : has_small_inputs_(has_small_inputs(node)),
      source_(std::move(layout)),
      weights_(node.weights().load()),
      bias_(load_if_present(bias)),
      zero_points_(per_output<int>(node.weight_zero(), source_)),
      scales_(per_output<float>(node.weight_scale(), source_)) {
  source_.weights = {weights_.data, weights_.dtype};
  source_.bias = floats_of(bias_);
  source_.scales = scales_.data();
}

void QuantizedWeights::check(const base::Linear& node, const WeightSource& layout) {
  const MatrixLayout& matrix = layout.layout;
  QuantizationParameters::check(node.x_scale(), node.x_zero());
  supported_if(matrix.taps() * round_up(matrix.k, 4) <= kMaxIntegerK, "a sum of ", matrix.total_k(),
               " terms could overflow int32, which holds ", kMaxIntegerK);
  supported_if(matrix.n * matrix.total_k() > 0, "the weights are empty");
}

const GemmKernel& QuantizedWeights::fastest_kernel(const GemmTable& table, bool few_rows) const {
  const GemmKernel* int8 = table.find(HXR_I8);
  const int middle = weights_.dtype == HXR_I8 ? 0 : 128;
  const bool is_symmetric = std::ranges::count(zero_points_, middle) == std::ssize(zero_points_);
  // Only the end of the channels is padded to KR, so every group must be a multiple of it.
  const bool suits_int8 =
      int8 != nullptr && is_symmetric && (source_.groups == 1 || source_.layout.k % int8->kr == 0);
  const bool is_quick =
      suits_int8 && (!int8->needs_headroom || few_rows || has_small_inputs_ ||
                     bounds_of(without_zero_points<int8_t>(int8->kr).elements()).pairs_fit);
  return is_quick ? *int8 : table.int16();
}

template <class Element>
ConvertedWeights<Element> QuantizedWeights::without_zero_points(int64_t kr) const {
  const int flip = weights_.dtype == HXR_I8 ? kSignFlip : 0;
  const auto reader_for = [&](int64_t output) {
    return [bytes = source_.weights.as<uint8_t>(), flip, zero = flip + zero_points_[output]](
               int64_t offset) { return static_cast<Element>((bytes[offset] ^ flip) - zero); };
  };
  return {source_, kr, reader_for};
}

ConvertedWeights<int16_t> QuantizedWeights::to_int16(const GemmKernel& kernel) const {
  return without_zero_points<int16_t>(kernel.kr);
}

ConvertedWeights<float> QuantizedWeights::to_floats() const {
  return without_zero_points<float>(1);
}

PackedWeights QuantizedWeights::pack(WeightMemory& memory, const GemmKernel& kernel) const {
  if (kernel.weight_type == HXR_I16) {
    return pack_weights(memory, kernel, to_int16(kernel).source());
  }
  const ConvertedWeights<int8_t> converted = without_zero_points<int8_t>(kernel.kr);
  std::vector<int32_t> sums(converted.outputs());
  for (int64_t output = 0; output < converted.outputs(); ++output) {
    const std::span<const int8_t> column = converted.column(output);
    sums[output] = std::accumulate(column.begin(), column.end(), 0);
  }
  WeightSource source = converted.source();
  source.sums = sums.data();
  PackedWeights packed = pack_weights(memory, kernel, source);
  packed.bounds = kernel.needs_headroom ? bounds_of(converted.elements()) : ByteWeightBounds();
  return packed;
}

}  // namespace hexrun::cpu
