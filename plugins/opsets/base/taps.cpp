#include "taps.hpp"

#include "checks.hpp"

namespace hexrun::base {
namespace {

std::string join_unless_equal(const std::vector<std::string>& parts) {
  const bool equal = std::ranges::count(parts, parts[0]) == std::ssize(parts);
  return equal ? parts[0] : join(parts, "x");
}

}  // namespace

std::vector<std::vector<Link>> link_taps(const Window& window, Dims positions, Dims cells) {
  std::vector<std::vector<Link>> taps{{{0, 0}}};
  for (size_t axis = 0; axis < window.size(); ++axis) {
    std::vector<std::vector<Link>> extended;
    for (const std::vector<Link>& outer_links : taps) {
      for (int64_t tap = 0; tap < window[axis].size; ++tap) {
        std::vector<Link>& links = extended.emplace_back();
        for (const Link& outer : outer_links) {
          for (int64_t position = 0; position < positions[axis]; ++position) {
            const int64_t cell = window[axis].index(position, tap);
            if (cell >= 0 && cell < cells[axis]) {
              links.push_back(
                  {outer.position * positions[axis] + position, outer.cell * cells[axis] + cell});
            }
          }
        }
      }
    }
    taps = std::move(extended);
  }
  return taps;
}

Dims spatial_axes(const TensorView& tensor) {
  require(tensor.rank >= 3, "it needs a batch, channels and a spatial axis, but gets ", tensor);
  return tensor.shape().subspan(2);
}

Window padded_window(Node node, Dims sizes, Inputs inputs, size_t index) {
  Shape pads = inputs.extents(index);
  require(may_equal(inputs[index].size(), 2 * std::ssize(sizes)), "its pads are ", pads,
          ", but it has ", sizes.size(), " spatial axes");
  pads.resize(2 * sizes.size(), HXR_UNKNOWN);
  return window_of(node, sizes, pads);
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
