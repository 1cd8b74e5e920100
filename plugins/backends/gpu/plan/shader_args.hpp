// A kernel's operands while a launch is planned, and how their axes become the kernels' six.
#pragma once

#include <functional>

#include "gpu/plan/params.hpp"
#include "hexrun/sdk/view.hpp"

namespace hexrun::gpu {

using sdk::Axes;
using sdk::Order;
using sdk::View;

/// The axes of an Index.
enum Axis : uint8_t { kOuter, kGroup, kImage, kY, kX, kChannel, kAxes };

/// For `arranged`: an axis of 1 that the view does not have.
inline constexpr int64_t kNew = -1;

/// Axis i of the result is `axes[i]` of the view.
View arranged(const View& view, const Axes& axes);

/// The axis becomes two, of which the first has `parts` elements.
View with_split_axis(View view, size_t axis, int64_t parts);

struct Work {
  explicit Work(const View& target) : views{target} {}

  View& result() { return *views[0]; }
  const View& result() const { return *views[0]; }
  std::optional<View>& input(int slot) { return views[slot + 1]; }
  const std::optional<View>& input(int slot) const { return views[slot + 1]; }

  /// Puts an instruction before the chain. `operand` has the result's shape.
  void prepend(Instruction instruction, const std::optional<View>& operand = std::nullopt);

  /// Replaces the result and the chain's operands, which have one shape, by `change` of each.
  void change_results(const std::function<View(const View&)>& change);

  std::array<std::optional<View>, 1 + SLOTS> views;
  Task task{};
  int64_t extra_step = 0;  ///< A stride that the kernel adds to A's, and that bears on alignment.
};

struct Pin {
  size_t from;  ///< An axis of the views.
  Axis to;
};

/// Gives every view six axes. A pinned axis keeps each view's own extent. On the others all views
/// have the result's; those are merged where they can be, and fill `free` from the innermost.
/// `launch` is called once, or once for each step of the axes that are left over.
void fold(const Work& work, std::initializer_list<Pin> pins, const std::vector<Axis>& free,
          const std::function<void(Work&)>& launch);

}  // namespace hexrun::gpu
