#include "window_taps.hpp"

#include "checks.hpp"

namespace hexrun::base {
namespace {

std::string join_unless_equal(const std::vector<std::string>& parts) {
  const bool equal = std::ranges::count(parts, parts[0]) == std::ssize(parts);
  return equal ? parts[0] : join(parts, "x");
}

}  // namespace

WindowTaps::WindowTaps(const Window& window, Dims positions, Dims cells) {
  for (size_t i = 0; i < window.size(); ++i) {
    Axis& axis = axes_.emplace_back(Axis{window[i], positions[i], cells[i]});
    int64_t tap = 0;
    for (int64_t position = positions[i]; position-- > 0;) {  // The last meets the first taps.
      pacer_.stop_if_cancelled_before(1);
      const Range taps = window[i].taps_within(position, {0, cells[i]});
      for (tap = std::max(tap, taps.begin); tap < taps.end; ++tap) {
        pacer_.stop_if_cancelled_before(1);
        const int64_t first = divide_up(-window[i].index(0, tap), window[i].stride);
        axis.reaches.emplace_back(tap, Range{std::max<int64_t>(first, 0), position + 1});
      }
    }
  }
}

Dims spatial_axes(const TensorView& tensor) {
  require(tensor.rank >= 3, "the input must be [batch, channels, spatial axes...], but is ",
          tensor);
  return tensor.shape().subspan(2);
}

Window padded_window(Node node, Dims sizes, Inputs inputs, const sdk::Operand& pads_operand) {
  Shape pads = inputs.extents(pads_operand);
  require(may_equal(inputs[pads_operand].size(), 2 * std::ssize(sizes)),
          "the pads must have a start and an end for each of ", sizes.size(),
          " spatial axes, but are ", pads);
  pads.resize(2 * sizes.size(), HXR_UNKNOWN);
  Window window = window_of(node, sizes, pads);
  count_elements(sizes);  // So that no count of taps overflows.
  return window;
}

std::string per_axis_remark(const Window& window, int64_t WindowAxis::*field) {
  std::vector<std::string> parts;
  for (const WindowAxis& axis : window) {
    parts.push_back(text(axis.*field));
  }
  return field == &WindowAxis::size ? join(parts, "x") : join_unless_equal(parts);
}

std::string window_remark(const Window& window) {
  std::vector<std::string> pads;
  for (const WindowAxis& axis : window) {
    pads.push_back(axis.before == axis.after ? text(axis.before)
                                             : text(axis.before, ":", axis.after));
  }
  return text(per_axis_remark(window, &WindowAxis::size), "p", join_unless_equal(pads), "s",
              per_axis_remark(window, &WindowAxis::stride));
}

}  // namespace hexrun::base
