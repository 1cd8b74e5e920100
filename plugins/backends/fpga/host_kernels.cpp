#include "fpga/host_kernels.hpp"

#include <cstring>

#include "hexrun/sdk/loop_nest.hpp"

namespace hexrun::fpga {
namespace {

/// Calls `visit(index in the dense tensor, index in the blocked one, channel)`, in blocked order.
template <class Visit>
void for_each_element(BlockedLayout layout, const Visit& visit) {
  constexpr int64_t kLinesBetweenChecks = 1 << 16;
  int64_t line = 0;
  for (int64_t first = 0; first < layout.channels; first += hxr::kLanes) {
    const int64_t lanes = std::min(hxr::kLanes, layout.channels - first);
    for (int64_t outer = 0; outer < layout.outer; ++outer) {
      for (int64_t inner = 0; inner < layout.inner; ++inner, ++line) {
        if (line % kLinesBetweenChecks == kLinesBetweenChecks - 1) {
          sdk::stop_if_cancelled();
        }
        for (int64_t lane = 0; lane < lanes; ++lane) {
          visit((outer * layout.channels + first + lane) * layout.inner + inner,
                line * hxr::kLanes + lane, first + lane);
        }
      }
    }
  }
}

/// The engine pads a max pooling with -128, but a window of only padding must give -infinity.
void mark_empty_windows(const Workload& workload, float* floats) {
  const Sweep& sweep = workload.sweeps.front();
  for (int64_t at = 0; at < sweep.y.count * sweep.x.count; ++at) {
    if (sweep.y.window.taps_within(at / sweep.x.count, {0, workload.input_grid.height}).size() >
            0 &&
        sweep.x.window.taps_within(at % sweep.x.count, {0, workload.input_grid.width}).size() > 0) {
      continue;
    }
    const auto [images, channels, pixels] = workload.output_layout;
    for (int64_t plane = 0; plane < images * channels; ++plane) {
      floats[plane * pixels + at] = -INFINITY;
    }
  }
}

/// `Workload::zero_point_factor` for each output, summed over the sweeps that contribute to it.
class ZeroPointFactors {
 public:
  explicit ZeroPointFactors(const Workload& workload)
      : grid_(workload.output_grid),
        channels_(workload.output_layout.channels),
        phases_y_(workload.sweeps.front().y.spacing),
        phases_x_(workload.sweeps.front().x.spacing),
        factors_(phases_y_ * phases_x_ * channels_) {
    for (const Sweep& sweep : workload.sweeps) {
      for (int64_t channel = 0; channel < channels_; ++channel) {
        factors_[index(sweep.y.first, sweep.x.first, channel)] +=
            workload.zero_point_factor(sweep, channel);
      }
    }
  }

  int64_t at(int64_t position, int64_t channel) const {
    return factors_[index(position / grid_.width % grid_.height, position % grid_.width, channel)];
  }

 private:
  int64_t index(int64_t y, int64_t x, int64_t channel) const {
    return (y % phases_y_ * phases_x_ + x % phases_x_) * channels_ + channel;
  }

  Grid grid_;
  int64_t channels_;
  int64_t phases_y_;  ///< This and the next count the phases along each axis.
  int64_t phases_x_;
  Shape factors_;
};

}  // namespace

void dense_to_blocked(const int8_t* dense, BlockedLayout layout, int8_t* lines) {
  for_each_element(layout, [=](int64_t from, int64_t to, int64_t) { lines[to] = dense[from]; });
}

void blocked_to_dense(const int8_t* lines, BlockedLayout layout, int8_t* dense) {
  for_each_element(layout, [=](int64_t to, int64_t from, int64_t) { dense[to] = lines[from]; });
}

void Im2col::operator()(const int8_t* dense, const Workload& workload, int8_t* lines) const {
  for (int64_t term = 0; term < channels * window.taps(); ++term) {
    sdk::stop_if_cancelled();
    const int64_t tap = term % window.taps();
    int64_t at = term / hxr::kLanes * to.positions() * hxr::kLanes + term % hxr::kLanes;
    for (int64_t row = 0; row < to.images * to.height; ++row) {
      const auto pad = static_cast<int8_t>(workload.input_of(row / to.height).zero);
      const int64_t plane = row / to.height * channels + term / window.taps();
      const int64_t y = window.y.index(row % to.height, tap / window.x.size);
      const int64_t first_x = window.x.index(0, tap % window.x.size);
      for (int64_t column = 0; column < to.width; ++column, at += hxr::kLanes) {
        const int64_t x = first_x + column * window.x.stride;
        const bool is_inside = y >= 0 && y < from.height && x >= 0 && x < from.width;
        lines[at] = is_inside ? dense[(plane * from.height + y) * from.width + x] : pad;
      }
    }
  }
}

void dequantize_sums(const int8_t* lines, const Workload& workload, float* floats) {
  const BlockedLayout layout = workload.output_layout;
  if (layout.lines() == 0) {
    return;
  }
  const ZeroPointFactors factors(workload);
  const int64_t split_size = layout.lines() * hxr::kLanes;
  for_each_element(layout, [&](int64_t to, int64_t from, int64_t channel) {
    const int64_t position = from / hxr::kLanes % layout.positions();
    const int64_t sample = position / layout.inner;
    int64_t sum = -factors.at(position, channel) * workload.input_of(sample).zero;
    for (int64_t k_split = 0; k_split < workload.k_splits; ++k_split) {
      int32_t term = 0;
      std::memcpy(&term, lines + (k_split * split_size + from) * sizeof term, sizeof term);
      sum += term;
    }
    floats[to] = static_cast<float>(static_cast<double>(sum) * workload.scale_of(channel, sample) +
                                    workload.bias_of(channel));
  });
  if (workload.mode == hxr::kModeMax) {
    mark_empty_windows(workload, floats);
  }
}

void add_and_clamp(const TensorView& input, const TensorView* residual, Clamp clamp,
                   const TensorView& output) {
  const auto strides = [&](const TensorView& tensor) {
    return sdk::broadcast_strides(tensor.shape(), output.rank);
  };
  const float nothing = -0.0F;
  const TensorView term = residual != nullptr ? *residual : TensorView(HXR_F32, {}, &nothing);
  const std::span<const float> first = input.elements<const float>();
  const std::span<const float> second = term.elements<const float>();
  auto result = output.elements<float>().begin();
  sdk::LoopNest<2>(output.shape(), {strides(input), strides(term)}).for_each([&](const auto& at) {
    *result++ = std::clamp(first[at[0]] + second[at[1]], clamp.min, clamp.max);
  });
}

}  // namespace hexrun::fpga
