// What Winograd's convolution makes at load: the transformed filter, and the guard's two tables.
#include "common/outlier_rule.hpp"
#include "gpu/ops/winograd.hpp"

namespace hexrun::gpu {
namespace {

constexpr int kTaps = 3;

#define ENTRIES(row, ...) __VA_ARGS__,
constexpr std::array kInputMatrix{WINOGRAD_INPUT_MATRIX(ENTRIES)};
constexpr std::array kFilterMatrix{WINOGRAD_FILTER_MATRIX(ENTRIES)};
constexpr std::array kOutputMatrix{WINOGRAD_OUTPUT_MATRIX(ENTRIES)};
#undef ENTRIES

/// With fewer channels, the transforms take longer than the multiplies that they save.
constexpr int64_t kMinChannels = 64;

/// With fewer pixels, reading four times the weights takes longer than that.
constexpr int64_t kMinPixels = 14 * 14;

/// The repair sums all of K in one workgroup.
constexpr int64_t kMaxChannels = 2048;

bool could_gain(const FusedOp& fused, const PlanOptions& options) {
  const base::Conv conv(fused.head);
  const Dims shape = conv.weights().shape();
  const auto are_all = [](Dims list, int64_t value) {
    return list.size() == 2 && list[0] == value && list[1] == value;
  };
  if (options.fp16 || !conv.weights().is_constant() || conv.groups() != 1 ||
      !are_all(conv.kernel_shape(), kTaps) || !are_all(conv.strides(), 1) ||
      !are_all(conv.dilations(), 1)) {
    return false;
  }
  // The repair binds the input, the weights and the guard's findings.
  const size_t slots = 3 + fused.post_ops.operands.size() + (conv.bias() ? 1 : 0);
  const size_t bytes = kPositions * shape[0] * shape[1] * sizeof(float);
  return slots <= NUM_SLOTS && std::min(shape[0], shape[1]) >= kMinChannels &&
         shape[1] <= kMaxChannels && bytes <= options.limits.max_binding_bytes &&
         (has_open_extents(conv.output()) || conv.output().type().size() >= kMinPixels * shape[0]);
}

/// One entry of a filter, for a block of output channels. Its fixed length lets a loop vectorise.
using Lanes = std::array<float, 32>;

/// Returns a row of G times the three entries that are `stride` apart.
Lanes times_filter_matrix(int row, const Lanes* entries, int stride) {
  Lanes sums{};
  for (int tap = 0; tap < kTaps; ++tap, entries += stride) {
    for (size_t lane = 0; lane < sums.size(); ++lane) {
      sums[lane] += kFilterMatrix[row * kTaps + tap] * (*entries)[lane];
    }
  }
  return sums;
}

/// Writes G g G^T as [position, input channel, output channel].
void transform_filter(Value value, std::byte* packed) {
  const sdk::Constant weights = value.load();
  const float* elements = weights.elements<const float>().data();
  const int64_t outputs = weights.shape()[0];
  const int64_t inputs = weights.shape()[1];
  constexpr int64_t kLanes = Lanes().size();
  sdk::parallel_for(divide_up(outputs, kLanes) * inputs, [&](int64_t index, size_t /*worker*/) {
    const int64_t first = index / inputs * kLanes;
    const int64_t input = index % inputs;
    const int64_t count = std::min(kLanes, outputs - first);
    std::array<Lanes, size_t{kTaps} * kTaps> filter{};
    for (int64_t lane = 0; lane < count; ++lane) {
      for (size_t tap = 0; tap < filter.size(); ++tap) {
        filter[tap][lane] = elements[((first + lane) * inputs + input) * filter.size() + tap];
      }
    }
    float* target = reinterpret_cast<float*>(packed) + input * outputs + first;
    for (int y = 0; y < WINOGRAD_INPUTS; ++y) {
      std::array<Lanes, kTaps> line{};
      for (int x = 0; x < kTaps; ++x) {
        line[x] = times_filter_matrix(y, &filter[x], kTaps);
      }
      for (int x = 0; x < WINOGRAD_INPUTS; ++x, target += inputs * outputs) {
        std::copy_n(times_filter_matrix(x, line.data(), 1).begin(), count, target);
      }
    }
  });
}

/// The sum over the points j of (A^T[output][j] B^T[j][input])^2 |G[j]|^2.
float error_gain(int input, int output) {
  float gain = 0;
  for (int point = 0; point < WINOGRAD_INPUTS; ++point) {
    const float product = kOutputMatrix[output * WINOGRAD_INPUTS + point] *
                          kInputMatrix[point * WINOGRAD_INPUTS + input];
    const float* filter = &kFilterMatrix[static_cast<size_t>(point) * kTaps];
    gain += product * product * std::inner_product(filter, filter + kTaps, filter, 0.0F);
  }
  return gain;
}

std::vector<float> guard_table(int64_t channels) {
  std::vector<float> table(GUARD_GAINS);
  table[GUARD_INVERSE_LIMIT] = 1 / noise_limit(channels);
  table[GUARD_MAX_RANGE] = kMaxEnergyRange;
  table[GUARD_MIN_ENERGY] = kMinReliableEnergy;
  for (int entry = 0; entry < WINOGRAD_INPUTS * WINOGRAD_OUTPUTS; ++entry) {
    table.push_back(error_gain(entry / WINOGRAD_OUTPUTS, entry % WINOGRAD_OUTPUTS));
  }
  return table;
}

size_t add_floats(WeightLayout& weights, const Axes& shape, const std::vector<float>& floats) {
  return weights.add_derived(shape, STORAGE_F32, [floats](std::byte* packed) {
    std::ranges::copy(std::as_bytes(std::span(floats)), packed);
  });
}

}  // namespace

void place_winograd_weights(FusedOp& fused, WeightLayout& weights, const PlanOptions& options) {
  if (!could_gain(fused, options)) {
    return;
  }
  const Value value = base::Conv(fused.head).weights();
  const sdk::Constant filter = value.load();
  const int64_t outputs = filter.shape()[0];
  const int64_t inputs = filter.shape()[1];
  const ChannelShares shares = channel_shares({.weights = filter.elements<const float>().data(),
                                               .tap_offsets = {0, 1, 2, 3, 4, 5, 6, 7, 8},
                                               .channels = inputs,
                                               .channel_stride = int64_t{kTaps} * kTaps,
                                               .outputs = outputs,
                                               .output_stride = inputs * kTaps * kTaps},
                                              4);
  if (shares.main.empty()) {
    return;
  }
  std::vector<float> both = shares.main;
  std::ranges::copy(shares.of_dead_outputs.empty() ? shares.main : shares.of_dead_outputs,
                    std::back_inserter(both));
  const std::vector<float> table = guard_table(inputs);
  fused.derived_weights = {weights.add_derived({kPositions, inputs, outputs}, STORAGE_F32,
                                               std::bind_front(transform_filter, value)),
                           add_floats(weights, {2, std::ssize(shares.main)}, both),
                           add_floats(weights, {std::ssize(table)}, table)};
}

}  // namespace hexrun::gpu
