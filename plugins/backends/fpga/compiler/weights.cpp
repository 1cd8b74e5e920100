#include "fpga/compiler/weights.hpp"

#include <cmath>
#include <numeric>

#include "fpga/driver/encoding.hpp"
#include "hexrun/base/phases.hpp"

namespace hexrun::fpga {
namespace {

/// The array cannot take a weight of -128, for the reason that `rtl/hxr_array.sv` gives.
constexpr float kLargestWeight = 127;

/// The weights of any layer in one order: [output][input within the group][tap].
struct WeightMatrix {
  int64_t outputs;
  int64_t inputs;
  int64_t groups;
  Window2d window;
  std::vector<int8_t> int8;

  int64_t terms() const { return inputs * window.taps(); }
  int64_t first_input(int64_t output) const { return output / (outputs / groups) * inputs; }

  Range input_blocks(int64_t block) const {
    const int64_t last = std::min((block + 1) * hxr::kLanes, outputs) - 1;
    return {first_input(block * hxr::kLanes) / hxr::kLanes, blocks_in(first_input(last) + inputs)};
  }
};

/// Returns the matrix with its sizes, and with no elements yet.
WeightMatrix outline_of(const base::Linear& layer) {
  const Dims shape = layer.weights().shape();
  const int64_t groups = base::Conv::matches(layer) ? base::Conv(layer).groups() : 1;
  if (kind_of(layer) == LayerKind::kConv) {
    return {shape[0], shape[1], groups, window_of(layer)};
  }
  return {shape[1] * groups, shape[0] / groups, groups, window_of(layer)};
}

/// Returns one output's weights as [input][tap]. A matmul and a transposed convolution store theirs
/// with the input axis first.
std::vector<float> weights_of(int64_t output, std::span<const float> all,
                              const WeightMatrix& matrix, LayerKind kind) {
  const int64_t taps = matrix.window.taps();
  const int64_t columns = matrix.outputs / matrix.groups;
  std::vector<float> own;
  for (int64_t input = 0; input < matrix.inputs; ++input) {
    const int64_t window = kind == LayerKind::kConv
                               ? output * matrix.inputs + input
                               : (matrix.first_input(output) + input) * columns + output % columns;
    std::ranges::copy(all.subspan(window * taps, taps), std::back_inserter(own));
  }
  return own;
}

std::vector<float> per_channel(Value constant, int64_t channels, float fallback) {
  std::vector<float> values = constant ? constant.load().to_vector<float>() : std::vector{fallback};
  values.resize(channels, float{values[0]});
  return values;
}

/// Quantises symmetrically, with a scale for each output channel. A quantised model's channel
/// keeps its own integers if the array can take them.
void quantize_weights(const base::Linear& layer, WeightMatrix& matrix, PackedWeights& packed) {
  const std::vector<float> all = layer.weights().load().to_vector<float>();
  const std::vector<float> zeros = per_channel(layer.weight_zero(), matrix.outputs, 0);
  packed.scales = per_channel(layer.weight_scale(), matrix.outputs, 1);
  for (int64_t output = 0; output < matrix.outputs; ++output) {
    std::vector<float> own = weights_of(output, all, matrix, *kind_of(layer));
    float& scale = packed.scales[output];
    float largest = 0;
    for (float& weight : own) {
      supported_if(std::isfinite(weight),
                   "the engine needs finite weights, but one is NaN or infinite");
      weight = (weight - zeros[output]) * std::copysign(1.0F, scale);
      largest = std::max(largest, std::abs(weight));
    }
    const bool is_exact = layer.weight_zero() && largest <= kLargestWeight;
    const double step = is_exact ? 1 : double{largest} / kLargestWeight;
    packed.has_lost_precision |= layer.weight_zero() && !is_exact;
    scale = static_cast<float>(std::abs(scale) * step);
    for (const float weight : own) {
      matrix.int8.push_back(static_cast<int8_t>(step > 0 ? std::rint(weight / step) : 0));
    }
  }
}

/// Returns a slice with no blocks for each phase. Only a transposed convolution has more than one.
std::vector<PackedWeights::Slice> phases_of(const Window2d& window, bool is_transposed) {
  const auto taps = [&](const WindowAxis& axis, int64_t phase) {
    Shape all(axis.size);
    std::iota(all.begin(), all.end(), 0);
    return is_transposed ? base::taps_of_phase(axis, phase) : all;
  };
  std::vector<PackedWeights::Slice> phases;
  for (int64_t y = 0; y < (is_transposed ? window.y.stride : 1); ++y) {
    for (int64_t x = 0; x < (is_transposed ? window.x.stride : 1); ++x) {
      PackedWeights::Slice& phase = phases.emplace_back(y, x);
      phase.taps_y = taps(window.y, y);
      phase.taps_x = taps(window.x, x);
    }
  }
  return phases;
}

/// Appends the words of one output block. A block that has no inputs or no taps in this slice gets
/// words of zeros, since the engine must still write its results.
OutputBlock pack_block(const WeightMatrix& matrix, const PackedWeights::Slice& slice, int64_t index,
                       Range inputs, std::vector<int8_t>& packed) {
  OutputBlock block{inputs.size() > 0 ? inputs : Range{0, 1}, std::ssize(packed) / kLineBytes};
  const int64_t width = std::max<int64_t>(std::ssize(slice.taps_x), 1);
  const int64_t taps = std::max<int64_t>(std::ssize(slice.taps_y), 1) * width;
  packed.resize(packed.size() + taps * block.inputs.size() * kWordLines * kLineBytes);
  for (int64_t lane = 0; lane < std::min(hxr::kLanes, matrix.outputs - index * hxr::kLanes);
       ++lane) {
    const int64_t output = index * hxr::kLanes + lane;
    const int64_t first = matrix.first_input(output);
    const int64_t end = std::min(first + matrix.inputs, inputs.end * hxr::kLanes);
    for (int64_t channel = std::max(first, inputs.begin * hxr::kLanes); channel < end; ++channel) {
      const int8_t* window =
          &matrix.int8[output * matrix.terms() + (channel - first) * matrix.window.taps()];
      int64_t word = channel / hxr::kLanes - inputs.begin;
      for (const int64_t y : slice.taps_y) {
        for (const int64_t x : slice.taps_x) {
          const int8_t weight = window[y * matrix.window.x.size + x];
          const int64_t line = block.weights + word * kWordLines + lane;
          packed[line * kLineBytes + channel % hxr::kLanes] = weight;
          block.weight_sums[lane] += weight;
          word += inputs.size();
        }
      }
    }
  }
  return block;
}

}  // namespace

PackedWeights::PackedWeights(Driver& driver, const base::Linear& layer, Value fused_bias,
                             bool uses_im2col) {
  WeightMatrix matrix = outline_of(layer);
  quantize_weights(layer, matrix, *this);
  biases = per_channel(fused_bias ? fused_bias : layer.bias(), matrix.outputs, 0);
  if (uses_im2col) {
    matrix.inputs = matrix.terms();
    matrix.window = {};
  }

  // A split's input blocks must fit half of the activation buffer at one pixel, and its weights
  // must fit the weight buffer beside the one word that holds the channels' constants.
  const int64_t max_blocks =
      std::clamp<int64_t>(hxr::kActivationLines / 2 / matrix.window.min_lines(), 1,
                          (hxr::kWeightWords - 1) / matrix.window.taps());
  int64_t longest_k = 0;
  for (int64_t index = 0; index < blocks_in(matrix.outputs); ++index) {
    longest_k = std::max(longest_k, matrix.input_blocks(index).size());
  }
  k_splits = divide_up(longest_k, max_blocks);
  const int64_t blocks_per_split = divide_up(longest_k, k_splits);

  std::vector<int8_t> packed;
  for (Slice slice : phases_of(matrix.window, kind_of(layer) == LayerKind::kConvTranspose)) {
    for (; slice.k_split < k_splits; ++slice.k_split) {
      Slice& added = slices.emplace_back(slice);
      for (int64_t index = 0; index < blocks_in(matrix.outputs); ++index) {
        const Range all = matrix.input_blocks(index);
        const int64_t begin = all.begin + slice.k_split * blocks_per_split;
        added.blocks.push_back(pack_block(
            matrix, slice, index, {begin, std::min(begin + blocks_per_split, all.end)}, packed));
      }
    }
  }
  store(driver, packed);
}

void PackedWeights::store(Driver& driver, std::span<const int8_t> words) {
  memory = driver.store(words);
  bytes_ = words.size();
  for (Slice& slice : slices) {
    for (OutputBlock& block : slice.blocks) {
      block.weights += first_line();
    }
  }
}

PackedWeights::PackedWeights(Driver& driver, const base::Linear& layer, bool uses_im2col,
                             sdk::BlobReader& blob) {
  const WeightMatrix matrix = outline_of(layer);
  const std::span<const int64_t> numbers = blob.next<int64_t>(2);
  k_splits = numbers[0];
  has_lost_precision = numbers[1] != 0;
  std::ranges::copy(blob.next<float>(matrix.outputs), std::back_inserter(scales));
  std::ranges::copy(blob.next<float>(matrix.outputs), std::back_inserter(biases));
  for (Slice slice : phases_of(uses_im2col ? Window2d() : matrix.window,
                               kind_of(layer) == LayerKind::kConvTranspose)) {
    for (; slice.k_split < k_splits; ++slice.k_split) {
      const std::span<const OutputBlock> blocks = blob.next<OutputBlock>(blocks_in(matrix.outputs));
      slices.emplace_back(slice).blocks.assign(blocks.begin(), blocks.end());
    }
  }
  store(driver, blob.next<int8_t>());
}

void PackedWeights::save(Driver& driver, sdk::BlobWriter writer) const {
  writer.add(Shape{k_splits, has_lost_precision ? 1 : 0});
  writer.add(scales);
  writer.add(biases);
  for (const Slice& slice : slices) {
    std::vector<OutputBlock> blocks = slice.blocks;
    std::ranges::for_each(blocks, [&](OutputBlock& block) { block.weights -= first_line(); });
    writer.add(blocks);
  }
  const auto reserved = driver.reserve();
  writer.add(std::span(driver.read(*memory, bytes_), bytes_));
}

}  // namespace hexrun::fpga
