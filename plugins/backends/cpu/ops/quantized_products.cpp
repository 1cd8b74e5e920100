// Convolutions and matrix products of bytes, with exact sums.
//
// Both sides lose their zero points and become 16-bit integers, so padding is 0 and nothing can
// saturate. A pair of neighbouring channels then has the size of a float, and goes a float's way
// through packing and tiling. Only the micro-kernel's arithmetic differs.
#include <numeric>

#include "cpu/compute/blocks.hpp"
#include "cpu/compute/filter.hpp"
#include "cpu/compute/matrices.hpp"
#include "cpu/compute/quantized.hpp"
#include "hexrun/base/quantized.hpp"

namespace hexrun::cpu {
namespace {

using enum base::QuantizedOperand;

/// A sum of more products of two 9-bit numbers could overflow 32 bits.
constexpr int64_t kLongestSum = INT32_MAX / (255 * 255);

/// Where the weight of an output, an input channel and a tap is.
struct WeightLayout {
  explicit WeightLayout(Node node) {
    const Dims shape = node.input(kQuantizedWeights).shape();
    const bool is_matrix = node.is("quantized_matmul");
    outputs = shape[is_matrix ? 1 : 0];
    channels = shape[is_matrix ? 0 : 1];
    taps = count_elements(shape.subspan(2));
    output_stride = is_matrix ? 1 : channels * taps;
    channel_stride = is_matrix ? outputs : taps;
  }

  int64_t outputs;
  int64_t channels;
  int64_t taps;
  int64_t output_stride;
  int64_t channel_stride;
};

/// With an entry for each output.
template <class T>
std::vector<T> per_output(Value parameter, int64_t outputs) {
  std::vector<T> list = parameter.load().to_vector<T>();
  list.resize(outputs, T{list[0]});
  return list;
}

/// Whether the transformed weights fit 16 bits, and no input could make a sum of 2^25.
bool suits_winograd(std::span<const int16_t> weights, int64_t outputs) {
  constexpr int kLargestWeight = INT16_MAX / (12 * 12);
  constexpr int kLargestTotal = (1 << 25) / 255;
  const size_t each = weights.size() / outputs;
  for (; !weights.empty(); weights = weights.subspan(each)) {
    int total = 0;
    int sizes = 0;
    int too_large = 0;
    for (const int weight : weights.first(each)) {
      total += weight;
      sizes += std::abs(weight);
      too_large += std::abs(weight) > kLargestWeight ? 1 : 0;
    }
    // The sum of the positive weights or of the negative ones, whichever is larger.
    if (too_large > 0 || (sizes + std::abs(total)) / 2 > kLargestTotal) {
      return false;
    }
  }
  return true;
}

Filter pack_pairs(Compiler& compiler, Node node) {
  const WeightLayout from(node);
  const sdk::Constant weights = node.input(kQuantizedWeights).load();
  const auto zeros = per_output<int>(node.input(kWeightZero), from.outputs);
  const int flip = weights.dtype == HXR_I8 ? 0x80 : 0;
  const int64_t pairs = divide_up(from.channels, 2);
  std::vector<int16_t> centred(from.outputs * from.taps * 2 * pairs);
  sdk::parallel_for(from.outputs, [&](int64_t output, size_t) {
    const auto* bytes = static_cast<const uint8_t*>(weights.data) + output * from.output_stride;
    for (int64_t tap = 0; tap < from.taps; ++tap) {
      int16_t* to = &centred[(output * from.taps + tap) * 2 * pairs];
      for (int64_t i = 0; i < from.channels; ++i) {
        to[i] = static_cast<int16_t>((bytes[i * from.channel_stride + tap] ^ flip) - flip -
                                     zeros[output]);
      }
    }
  });

  const int64_t groups = node.integer("groups", 1);
  MatrixLayout layout{{}, pairs, 1, from.outputs / groups, from.taps * pairs};
  for (int64_t tap = 0; tap < from.taps; ++tap) {
    layout.tap_offsets.push_back(tap * pairs);
  }
  const Value bias = node.input(kQuantizedBias);
  const sdk::Constant terms =
      bias ? bias.load()
           : (node.is("quantized_matmul") ? take_bias(compiler, from.outputs) : sdk::Constant());
  const std::vector<float> scales = per_output<float>(node.input(kWeightScale), from.outputs);
  const WeightSource source{reinterpret_cast<const float*>(centred.data()),
                            static_cast<const float*>(terms.data),
                            layout,
                            groups,
                            layout.columns * layout.column_stride,
                            scales.data()};
  if (from.taps == 3 * 3 && suits_winograd(centred, from.outputs)) {
    return {compiler, source, base::window_of(node, weights.shape().subspan(2)), node.output()};
  }
  return {compiler, source};
}

/// Adds the step that makes pairs of the input, along the last axis of `order`.
View widen(Planner& planner, Node node, const Order& order) {
  const View bytes = planner.contiguous(node.input(kQuantizedInput), order);
  Axes shape = bytes.shape;
  shape[order.back()] = divide_up(shape[order.back()], 2);
  const View pairs = planner.temporary(shape, order);
  View halves = pairs;
  halves.shape = bytes.shape;
  std::ranges::for_each(halves.strides, [](int64_t& stride) { stride *= 2; });
  halves.strides[order.back()] = 1;

  const ByteParameters parameters(planner, node, kInputScale);
  const auto kernel = [parameters, &kernels = planner.kernels()](const Block<2>& block) {
    // With a single channel, the block's columns are pixels.
    const bool is_contiguous = block.across[0] == 1 && block.across[1] == 1;
    for (int64_t row = 0; row < (is_contiguous ? 1 : block.extent.rows); ++row) {
      const auto from = block.rows<uint8_t>(0);
      const auto to = block.rows<int16_t>(1);
      kernels.widen(parameters.read(block.frame),
                    is_contiguous ? block.extent : Extent{block.extent.columns, 1},
                    {from.data + row * from.stride, is_contiguous ? from.stride : block.across[0]},
                    {to.data + row * to.stride, is_contiguous ? to.stride : block.across[1]});
    }
  };
  planner.row_step("widen", {bytes, pairs}, block_pass<2>({bytes, halves}, kernel),
                   {parameters.scale, parameters.zero});
  planner.detach_step();
  return pairs;
}

Operation compile_quantized(Compiler& compiler, Node node) {
  for (const size_t operand : {kQuantizedInput, kInputScale, kInputZero}) {
    compiler.operand(node.input(operand));
  }
  const Filter filter = pack_pairs(compiler, node);
  return [=, epilogue = Epilogue(compiler)](Planner& planner) {
    const bool is_matrix = node.is("quantized_matmul");
    const Order order = (is_matrix ? row_major : channels_last)(node.output().rank());
    const View input = widen(planner, node, order);
    epilogue.plan(planner, order, [&](const Destination& to) {
      GemmProblem problem = is_matrix ? matrix_problem(input, std::nullopt, to)
                                      : GemmProblem{as_image(input), to.map(as_image)};
      problem.input_scale = planner.view(node.input(kInputScale));
      if (is_matrix) {
        problem.use(filter.packed());
        add_matrix_step(planner, problem);
        return;
      }
      problem.window =
          base::window_of(node, node.input(kQuantizedWeights).shape().subspan(2),
                          planner.tensor(node.input(kQuantizedPads)).elements<const int64_t>());
      filter.add_step(planner, problem);
    });
  };
}

/// What is declined is done in floats, by the node's lowering.
void check_quantized(Node node) {
  const WeightLayout weights(node);
  supported_if(ByteParameters::suit(node, kInputScale), "it takes bytes with one f32 scale");
  supported_if(node.integer("groups", 1) == 1 || weights.channels % 2 == 0,
               "its groups have an odd number of channels");
  supported_if(weights.channels * weights.taps <= kLongestSum, "its sums could overflow");
  supported_if(weights.outputs * weights.channels > 0, "the weights are empty");
  if (node.is("quantized_conv")) {
    check_filter(node, kQuantizedWeights, kQuantizedBias);
  }
}

}  // namespace

OperationKinds quantized_product_operations() {
  return {{"quantized_conv", compile_quantized, check_quantized},
          {"quantized_matmul", compile_quantized, check_quantized}};
}

}  // namespace hexrun::cpu
