#include "fpga/host.hpp"

#include <cstring>

#include "hexrun/sdk/loop_nest.hpp"

namespace hexrun::fpga {
namespace {

/// Calls `visit(index in the dense tensor, index in the lines, channel)`, in the lines' order.
template <class Visit>
void for_each_element(Layout layout, const Visit& visit) {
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

/// The engine's padding is the least byte, but the maximum of no cells is less than any.
void mark_empty_windows(const Task& task, float* reals) {
  const Pass& pass = task.passes.front();
  for (int64_t at = 0; at < pass.y.count * pass.x.count; ++at) {
    if (pass.y.window.taps_within(at / pass.x.count, {0, task.input_grid.height}).size() > 0 &&
        pass.x.window.taps_within(at % pass.x.count, {0, task.input_grid.width}).size() > 0) {
      continue;
    }
    const auto [images, channels, pixels] = task.output_layout;
    for (int64_t plane = 0; plane < images * channels; ++plane) {
      reals[plane * pixels + at] = -INFINITY;
    }
  }
}

/// `Task::zeros_in` for each result: the sum over the passes that make it.
class ZeroCounts {
 public:
  explicit ZeroCounts(const Task& task)
      : grid_(task.output_grid),
        channels_(task.output_layout.channels),
        down_(task.passes.front().y.spacing),
        across_(task.passes.front().x.spacing),
        counts_(down_ * across_ * channels_) {
    for (const Pass& pass : task.passes) {
      for (int64_t channel = 0; channel < channels_; ++channel) {
        counts_[index(pass.y.first, pass.x.first, channel)] += task.zeros_in(pass, channel);
      }
    }
  }

  int64_t at(int64_t position, int64_t channel) const {
    return counts_[index(position / grid_.width % grid_.height, position % grid_.width, channel)];
  }

 private:
  int64_t index(int64_t y, int64_t x, int64_t channel) const {
    return (y % down_ * across_ + x % across_) * channels_ + channel;
  }

  Grid grid_;
  int64_t channels_;
  int64_t down_;  ///< Phases along each axis.
  int64_t across_;
  Shape counts_;
};

}  // namespace

void dense_to_lines(const int8_t* dense, Layout layout, int8_t* lines) {
  for_each_element(layout, [=](int64_t from, int64_t to, int64_t) { lines[to] = dense[from]; });
}

void lines_to_dense(const int8_t* lines, Layout layout, int8_t* dense) {
  for_each_element(layout, [=](int64_t to, int64_t from, int64_t) { dense[to] = lines[from]; });
}

void Unfolding::operator()(const int8_t* dense, const Task& task, int8_t* lines) const {
  for (int64_t term = 0; term < channels * window.taps(); ++term) {
    sdk::stop_if_cancelled();
    const int64_t tap = term % window.taps();
    int64_t at = term / hxr::kLanes * to.positions() * hxr::kLanes + term % hxr::kLanes;
    for (int64_t row = 0; row < to.images * to.height; ++row) {
      const auto pad = static_cast<int8_t>(task.input_of(row / to.height).zero);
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

void sums_to_reals(const int8_t* lines, const Task& task, float* reals) {
  const Layout layout = task.output_layout;
  if (layout.lines() == 0) {
    return;
  }
  const ZeroCounts zeros(task);
  const int64_t part_size = layout.lines() * hxr::kLanes;
  for_each_element(layout, [&](int64_t to, int64_t from, int64_t channel) {
    const int64_t position = from / hxr::kLanes % layout.positions();
    const int64_t sample = position / layout.inner;
    int64_t sum = -zeros.at(position, channel) * task.input_of(sample).zero;
    for (int64_t part = 0; part < task.parts; ++part) {
      int32_t term = 0;
      std::memcpy(&term, lines + (part * part_size + from) * sizeof term, sizeof term);
      sum += term;
    }
    reals[to] = static_cast<float>(static_cast<double>(sum) * task.scale_of(channel, sample) +
                                   task.bias_of(channel));
  });
  if (task.mode == hxr::kModeMax) {
    mark_empty_windows(task, reals);
  }
}

void finish(const TensorView& input, const TensorView* residual, Bounds bounds,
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
    *result++ = std::clamp(first[at[0]] + second[at[1]], bounds.least, bounds.greatest);
  });
}

}  // namespace hexrun::fpga
