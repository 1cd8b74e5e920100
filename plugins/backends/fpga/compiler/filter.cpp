#include "fpga/compiler/filter.hpp"

#include <cmath>
#include <numeric>

#include "fpga/driver/encoding.hpp"
#include "hexrun/base/phases.hpp"

namespace hexrun::fpga {
namespace {

/// The array's limit, which `rtl/hxr_array.sv` explains.
constexpr float kLargestWeight = 127;

/// Weights of any product, ordered by output, then by input within the group, and then by tap.
struct Matrix {
  int64_t outputs;
  int64_t inputs;
  int64_t groups;
  Window window;
  std::vector<int8_t> bytes;

  int64_t terms() const { return inputs * window.taps(); }
  int64_t first_input(int64_t output) const { return output / (outputs / groups) * inputs; }

  Range input_blocks(int64_t block) const {
    const int64_t last = std::min((block + 1) * hxr::kLanes, outputs) - 1;
    return {first_input(block * hxr::kLanes) / hxr::kLanes, blocks_in(first_input(last) + inputs)};
  }
};

Matrix outline_of(Node product) {
  const Dims shape = Operands(product).weights.shape();
  const int64_t groups = product.integer("groups", 1);
  if (kind_of(product) == Kind::kConvolution) {
    return {shape[0], shape[1], groups, window_of(product)};
  }
  return {shape[1] * groups, shape[0] / groups, groups, window_of(product)};
}

/// Dense and transposed layers store their inputs first.
std::vector<float> weights_of(int64_t output, std::span<const float> all, const Matrix& matrix,
                              Kind kind) {
  const int64_t taps = matrix.window.taps();
  const int64_t columns = matrix.outputs / matrix.groups;
  std::vector<float> own;
  for (int64_t input = 0; input < matrix.inputs; ++input) {
    const int64_t window = kind == Kind::kConvolution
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

/// Symmetrically, with a scale for each output. Bytes that the array can take stay as they are.
void quantize(Node product, Matrix& matrix, Filter& filter) {
  const Operands operands(product);
  const std::vector<float> all = operands.weights.load().to_vector<float>();
  const std::vector<float> zeros = per_channel(operands.weight_zero, matrix.outputs, 0);
  filter.scales = per_channel(operands.weight_scale, matrix.outputs, 1);
  for (int64_t output = 0; output < matrix.outputs; ++output) {
    std::vector<float> own = weights_of(output, all, matrix, *kind_of(product));
    float& scale = filter.scales[output];
    float largest = 0;
    for (float& weight : own) {
      supported_if(std::isfinite(weight), "its weights must be finite");
      weight = (weight - zeros[output]) * std::copysign(1.0F, scale);
      largest = std::max(largest, std::abs(weight));
    }
    const bool is_exact = operands.weight_zero && largest <= kLargestWeight;
    const double step = is_exact ? 1 : double{largest} / kLargestWeight;
    filter.has_lost_precision |= operands.weight_zero && !is_exact;
    scale = static_cast<float>(std::abs(scale) * step);
    for (const float weight : own) {
      matrix.bytes.push_back(static_cast<int8_t>(step > 0 ? std::rint(weight / step) : 0));
    }
  }
}

std::vector<Filter::Slice> phases_of(const Window& window, bool is_transposed) {
  const auto taps = [&](const WindowAxis& axis, int64_t phase) {
    Shape all(axis.size);
    std::iota(all.begin(), all.end(), 0);
    return is_transposed ? base::taps_of_phase(axis, phase) : all;
  };
  std::vector<Filter::Slice> phases;
  for (int64_t y = 0; y < (is_transposed ? window.y.stride : 1); ++y) {
    for (int64_t x = 0; x < (is_transposed ? window.x.stride : 1); ++x) {
      Filter::Slice& phase = phases.emplace_back(y, x);
      phase.taps_y = taps(window.y, y);
      phase.taps_x = taps(window.x, x);
    }
  }
  return phases;
}

/// Appends a block's words. One with no inputs or no taps gets a step of zeros for each that is
/// left, since its results must still be written.
Block pack(const Matrix& matrix, const Filter::Slice& slice, int64_t index, Range inputs,
           std::vector<int8_t>& packed) {
  Block block{inputs.size() > 0 ? inputs : Range{0, 1}, std::ssize(packed) / kLineBytes};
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
          &matrix.bytes[output * matrix.terms() + (channel - first) * matrix.window.taps()];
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

Filter::Filter(Driver& driver, Node product, Value dense_bias, bool unfolds) {
  Matrix matrix = outline_of(product);
  quantize(product, matrix, *this);
  biases = per_channel(dense_bias ? dense_bias : Operands(product).bias, matrix.outputs, 0);
  if (unfolds) {
    matrix.inputs = matrix.terms();
    matrix.window = {};
  }

  // One word holds the channels' constants. Half of the activation buffer leaves room for a tile.
  const int64_t most = std::clamp<int64_t>(hxr::kActivationLines / 2 / matrix.window.least_lines(),
                                           1, (hxr::kWeightWords - 1) / matrix.window.taps());
  int64_t longest = 0;
  for (int64_t index = 0; index < blocks_in(matrix.outputs); ++index) {
    longest = std::max(longest, matrix.input_blocks(index).size());
  }
  parts = divide_up(longest, most);
  const int64_t share = divide_up(longest, parts);

  std::vector<int8_t> packed;
  for (Slice slice : phases_of(matrix.window, kind_of(product) == Kind::kTransposed)) {
    for (; slice.part < parts; ++slice.part) {
      Slice& added = slices.emplace_back(slice);
      for (int64_t index = 0; index < blocks_in(matrix.outputs); ++index) {
        const Range all = matrix.input_blocks(index);
        const int64_t begin = all.begin + slice.part * share;
        added.blocks.push_back(
            pack(matrix, slice, index, {begin, std::min(begin + share, all.end)}, packed));
      }
    }
  }
  memory = driver.store(packed);
  for (Slice& slice : slices) {
    for (Block& block : slice.blocks) {
      block.weights += static_cast<int64_t>(*memory) / kLineBytes;
    }
  }
}

}  // namespace hexrun::fpga
