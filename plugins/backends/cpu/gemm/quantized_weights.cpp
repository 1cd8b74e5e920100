#include "cpu/gemm/quantized_weights.hpp"

#include <numeric>

namespace hexrun::cpu {
namespace {

/// A longer sum of products of two 9-bit numbers could overflow 32 bits.
constexpr int64_t kMaxIntegerK = INT32_MAX / (255 * 255);

/// Returns an entry for each output, from a parameter that may have just one.
template <class T>
std::vector<T> per_output(Value parameter, const WeightSource& source) {
  std::vector<T> list = parameter.load().to_vector<T>();
  list.resize(source.groups * source.layout.n, T{list[0]});
  return list;
}

}  // namespace

QuantizedWeights::QuantizedWeights(const base::Linear& node, WeightSource layout, Value bias)
    : source_(std::move(layout)),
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
  supported_if(layout.groups == 1 || matrix.k % 2 == 0,
               "the int16 GEMM needs an even number of channels in each group, but there are ",
               matrix.k);
  supported_if(matrix.total_k() <= kMaxIntegerK, "a sum of ", matrix.total_k(),
               " terms could overflow int32, which holds ", kMaxIntegerK);
  supported_if(matrix.n * matrix.total_k() > 0, "the weights are empty");
}

const GemmKernel& QuantizedWeights::fastest_kernel(const GemmTable& table, bool few_rows) const {
  const GemmKernel* int8 = table.find(HXR_I8, few_rows && table.find(HXR_I8) == nullptr);
  const int middle = weights_.dtype == HXR_I8 ? 0 : 128;
  const bool is_symmetric = std::ranges::count(zero_points_, middle) == std::ssize(zero_points_);
  // Only the end of the channels is padded to KR, so every group must be a multiple of it.
  const bool suits_int8 =
      int8 != nullptr && is_symmetric && (source_.groups == 1 || source_.layout.k % int8->kr == 0);
  return suits_int8 ? *int8 : table.int16();
}

template <class Element>
ConvertedWeights<Element> QuantizedWeights::without_zero_points(const GemmKernel& kernel) const {
  const int flip = weights_.dtype == HXR_I8 ? kSignFlip : 0;
  const auto reader_for = [&](int64_t output) {
    return [bytes = source_.weights.as<uint8_t>(), flip, zero = flip + zero_points_[output]](
               int64_t offset) { return static_cast<Element>((bytes[offset] ^ flip) - zero); };
  };
  return {source_, kernel.kr, reader_for};
}

ConvertedWeights<int16_t> QuantizedWeights::to_int16(const GemmKernel& kernel) const {
  return without_zero_points<int16_t>(kernel);
}

PackedWeights QuantizedWeights::pack(Compiler& compiler, const GemmKernel& kernel) const {
  if (kernel.weight_type == HXR_I16) {
    return pack_weights(compiler, kernel, to_int16(kernel).source());
  }
  const ConvertedWeights<int8_t> converted = without_zero_points<int8_t>(kernel);
  std::vector<int32_t> sums(converted.outputs());
  for (int64_t output = 0; output < converted.outputs(); ++output) {
    const std::span<const int8_t> column = converted.column(output);
    sums[output] = std::accumulate(column.begin(), column.end(), 0);
  }
  WeightSource source = converted.source();
  source.sums = sums.data();
  return pack_weights(compiler, kernel, source);
}

}  // namespace hexrun::cpu
