// `pad`, in any mode and of any type. The input is copied into the middle of the output, and then
// strips of that are copied into the borders.
#include "cpu/plan/operator_table.hpp"
#include "hexrun/base/padding.hpp"

namespace hexrun::cpu {
namespace {

/// Fills the borders of one axis of `whole`. A strip's sources are evenly spaced, or the constant.
void pad_axis(Planner& planner, base::PadMode mode, const base::PadAxis& pads, size_t axis,
              const View& whole, const View& constant) {
  const int64_t step =
      mode == base::PadMode::kWrap ? 1 : (mode == base::PadMode::kReflect ? -1 : 0);
  const auto fill = [&](int64_t position, int64_t end) {
    while (position < end) {
      const int64_t source = pads.source(mode, position);
      int64_t count = step == 0 ? end - position : 1;
      while (position + count < end &&
             pads.source(mode, position + count) == source + count * step) {
        ++count;
      }
      const View strip = whole.sliced(axis, position, count);
      planner.add_copy_step(source < 0 ? constant.broadcast_to(strip.shape)
                                       : whole.sliced(axis, pads.before + source, count, step),
                            strip);
      position += count;
    }
  };
  // A border of many periods is its first, copied again and again at twice the length.
  const auto repeat = [&](int64_t begin, int64_t end) {
    const int64_t period = std::max<int64_t>(step > 0 ? pads.kept : 2 * pads.kept - 2, 1);
    int64_t done = step == 0 ? end - begin : std::min(period, end - begin);
    fill(begin, begin + done);
    for (; begin + done < end; done *= 2) {
      const int64_t count = std::min(done, end - begin - done);
      planner.add_copy_step(whole.sliced(axis, begin, count),
                            whole.sliced(axis, begin + done, count));
    }
  };
  repeat(0, pads.before);
  repeat(pads.before + pads.kept, pads.output);
}

void plan_pad(Planner& planner, const base::Pad& node) {
  View kept = planner.view(node.x());
  const Dims widths = planner.integers(node.pads());
  const size_t rank = kept.shape.size();
  View filled = planner.produce_anywhere(node.output(), kept.order());
  std::vector<base::PadAxis> axes;
  for (size_t i = 0; i < rank; ++i) {
    const base::PadAxis& axis = axes.emplace_back(kept.shape[i], widths[i], widths[rank + i]);
    kept = kept.sliced(i, axis.first, axis.kept);
    filled = filled.sliced(i, axis.before, axis.kept);
  }
  planner.add_copy_step(kept, filled);
  for (size_t i = rank; i-- > 0;) {
    filled = filled.sliced(i, -axes[i].before, axes[i].output);
    pad_axis(planner, node.mode(), axes[i], i, filled, planner.view(node.fill()));
  }
}

Operation compile_pad(Compiler& compiler, Node node) {
  const base::Pad pad(node);
  compiler.keep(pad.x());
  compiler.keep(pad.fill());
  return [pad](Planner& planner) { plan_pad(planner, pad); };
}

}  // namespace

OperatorRows pad_operators() { return {{OpKind::kPad, compile_pad, nullptr, kAnyType}}; }

}  // namespace hexrun::cpu
