// Convolutions and matrix products of bytes, with exact sums.
//
// Where the CPU multiplies bytes, and the weights are signed bytes once they lose their zero
// points, the words are quads. Otherwise both sides lose their zero points and become pairs of 16
// bits, so that nothing can saturate.
#include <numeric>

#include "common/quantized.hpp"
#include "cpu/compute/filter.hpp"
#include "cpu/compute/matrices.hpp"
#include "cpu/compute/words.hpp"

namespace hexrun::cpu {
namespace {

using enum base::QuantizedOperand;

/// A sum of more products of two 9-bit numbers could overflow 32 bits.
constexpr int64_t kLongestSum = INT32_MAX / (255 * 255);

WeightSource layout_of(Node node) {
  const Dims shape = node.input(kQuantizedWeights).shape();
  return node.is("quantized_matmul") ? matrix_source(shape)
                                     : filter_source(shape, node.integer("groups"));
}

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

class QuantizedWeights {
 public:
  QuantizedWeights(Compiler& compiler, Node node)
      : compiler_(compiler),
        node_(node),
        source_(layout_of(node)),
        outputs_(source_.groups * source_.layout.columns),
        bytes_(node.input(kQuantizedWeights).load()),
        flip_(bytes_.dtype == HXR_I8 ? 0x80 : 0),
        zeros_(per_output<int>(node.input(kWeightZero), outputs_)),
        scales_(per_output<float>(node.input(kWeightScale), outputs_)) {
    if (const Value bias = node.input(kQuantizedBias)) {
      bias_ = bias.load();
    } else if (node.is("quantized_matmul")) {
      bias_ = take_bias(compiler, outputs_);
    }
    source_.bias = static_cast<const float*>(bias_.data);
    source_.scales = scales_.data();
  }

  Filter pack() const {
    const bool has_quads = suits_quads();
    const WinogradKernels* transforms = nullptr;
    if (node_.is("quantized_conv")) {
      transforms = winograd_for(
          compiler_, in_words(source_, Word::kPair, nullptr, divide_up(source_.layout.depth, 2)),
          base::window_of(node_, bytes_.shape().subspan(2)), node_.output(),
          has_quads ? compiler_.kernels().quads.gain : 1);
    }
    if (transforms != nullptr || !has_quads) {
      const auto pairs = centred<int16_t>(2);
      if (transforms != nullptr && !suits_winograd(pairs.elements, outputs_)) {
        transforms = nullptr;
      }
      if (transforms != nullptr || !has_quads) {
        return {compiler_,
                in_words(source_, Word::kPair, pairs.elements.data(), pairs.channels / 2),
                transforms};
      }
    }
    return pack_quads();
  }

 private:
  int64_t quad_channels() const { return 4 * compiler_.kernels().quads.together; }

  bool suits_quads() const {
    return compiler_.kernels().quads.gemm != nullptr &&
           (source_.groups == 1 || source_.layout.depth % quad_channels() == 0) &&
           std::ranges::count(zeros_, 0x80 - flip_) == outputs_;
  }

  template <class Element>
  GatheredWeights<Element> centred(int64_t channel_multiple) const {
    const auto read = [&](int64_t output) {
      return [bytes = static_cast<const uint8_t*>(bytes_.data), flip = flip_,
              zero = flip_ + zeros_[output]](int64_t offset) {
        return static_cast<Element>((bytes[offset] ^ flip) - zero);
      };
    };
    return {source_, channel_multiple, read};
  }

  Filter pack_quads() const {
    auto quads = centred<int8_t>(quad_channels());
    std::vector<int32_t> totals(outputs_);
    for (int64_t output = 0; output < outputs_; ++output) {
      totals[output] = std::accumulate(quads.of(output).begin(), quads.of(output).end(), 0);
    }
    WeightSource source = in_words(source_, Word::kQuad, quads.elements.data(), quads.channels / 4);
    source.totals = totals.data();
    return {compiler_, source};
  }

  Compiler& compiler_;
  Node node_;
  WeightSource source_;
  int64_t outputs_;
  sdk::Constant bytes_;
  int flip_;
  std::vector<int> zeros_;
  std::vector<float> scales_;
  sdk::Constant bias_;
};

View input_words(Planner& planner, const View& bytes, const Order& order, Word word,
                 const ByteParameters& parameters) {
  const Kernels& kernels = planner.kernels();
  const std::vector<View> others{parameters.scale, parameters.zero};
  if (word == Word::kPair) {
    return add_word_step<uint8_t, int16_t>(
        planner, "widen", bytes, order, 1, others,
        [parameters, &kernels](const Frame& frame, Extent extent, ByteRows from,
                               RowsOf<int16_t> to) {
          kernels.widen(parameters.read(frame), extent, from, to);
        });
  }
  return add_word_step<uint8_t, uint8_t>(
      planner, "quads", bytes, order, kernels.quads.together, others,
      [parameters, &kernels](const Frame& frame, Extent extent, ByteRows from, ByteRows to) {
        kernels.flip_bytes(parameters.read(frame).flip ^ kernels.quads.flip, extent, from, to);
      });
}

Operation compile_quantized(Compiler& compiler, Node node) {
  for (const size_t operand : {kQuantizedInput, kInputScale, kInputZero}) {
    compiler.operand(node.input(operand));
  }
  const Filter filter = QuantizedWeights(compiler, node).pack();
  return [=, epilogue = Epilogue(compiler)](Planner& planner) {
    const bool is_matrix = node.is("quantized_matmul");
    const Order order = (is_matrix ? row_major : channels_last)(node.output().rank());
    const ByteParameters parameters(planner, node, kInputScale);
    const View input = input_words(planner, planner.contiguous(node.input(kQuantizedInput), order),
                                   order, filter.packed().word, parameters);
    epilogue.plan(planner, order, [&](const Destination& to) {
      GemmProblem problem = is_matrix ? matrix_problem(input, std::nullopt, to)
                                      : GemmProblem{as_image(input), to.map(as_image)};
      problem.input_bytes = parameters;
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
  const WeightSource weights = layout_of(node);
  supported_if(ByteParameters::suit(node, kInputScale), "it takes bytes with one f32 scale");
  supported_if(weights.groups == 1 || weights.layout.depth % 2 == 0,
               "its groups have an odd number of channels");
  supported_if(weights.layout.rows() <= kLongestSum, "its sums could overflow");
  supported_if(weights.layout.columns * weights.layout.rows() > 0, "the weights are empty");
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
