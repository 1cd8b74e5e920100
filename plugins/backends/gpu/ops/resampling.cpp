// Resizing and padding. The host lists the cells that each position takes, two axes for each pass.
#include "hexrun/base/resampling.hpp"

#include <bit>

#include "gpu/ops/operators.hpp"
#include "hexrun/base/padding.hpp"

namespace hexrun::gpu {
namespace {

using Taps = std::vector<base::Resampling::Tap>;

struct Resampled {
  size_t axis;
  std::vector<Taps> positions;

  int64_t most_taps() const { return std::ssize(std::ranges::max(positions, {}, &Taps::size)); }

  bool changes(const View& x) const {
    for (int64_t position = 0; const Taps& taps : positions) {
      if (taps.size() != 1 || taps[0].index != position++) {
        return true;
      }
    }
    return x.shape[axis] != std::ssize(positions);
  }
};

/// Appends the table that kernels/resample.glsl describes, and returns where it starts.
int append_table(std::vector<int32_t>& words, const std::vector<Taps>& positions) {
  const size_t start = words.size();
  words.resize(start + positions.size() + 1);
  for (size_t position = 0; position < positions.size(); ++position) {
    words[start + position] = static_cast<int32_t>(words.size());
    for (const auto& [cell, weight] : positions[position]) {
      words.insert(words.end(), {static_cast<int32_t>(cell),
                                 std::bit_cast<int32_t>(static_cast<float>(weight))});
    }
  }
  words[start + positions.size()] = static_cast<int32_t>(words.size());
  return static_cast<int>(start);
}

/// With one axis, `along_y` is null.
void launch_pass(Planner& planner, Work& work, const Resampled* along_y, const Resampled& along_x) {
  std::vector<int32_t> words;
  work.task.along_y.table =
      append_table(words, along_y != nullptr ? along_y->positions : std::vector<Taps>(1, {{0, 1}}));
  work.task.along_x.table = append_table(words, along_x.positions);
  const View table =
      arranged(planner.table(std::as_bytes(std::span(words))), {kNew, kNew, kNew, kNew, kNew, 0});
  const int64_t turns = (along_y != nullptr ? along_y->most_taps() : 1) * (along_x.most_taps() + 2);
  const auto launch = [&](Work& one) {
    one.input(SLOT_B) = table;
    planner.launch_quads("resample", one, turns);
  };
  // Quads would only scatter the threads' reads where a resampled axis is the innermost.
  const bool has_quads = work.result().strides[along_x.axis] != 1;
  const std::vector<Axis> free = has_quads ? std::vector{kChannel, kImage, kGroup, kOuter}
                                           : std::vector{kImage, kGroup, kOuter};
  if (along_y != nullptr) {
    fold(work, {{along_y->axis, kY}, {along_x.axis, kX}}, free, launch);
  } else {
    fold(work, {{along_x.axis, kX}}, free, launch);
  }
}

void resample(Planner& planner, View x, std::vector<Resampled> axes, Work last) {
  std::erase_if(axes, [&](const Resampled& one) { return !one.changes(x); });
  std::ranges::sort(axes, {}, &Resampled::axis);
  if (axes.empty()) {
    last.input(SLOT_A) = x;
    planner.launch_elementwise("map", last);
  }
  for (size_t first = 0; first < axes.size(); first += 2) {
    const std::span<const Resampled> pass =
        std::span(axes).subspan(first, std::min<size_t>(axes.size() - first, 2));
    Axes shape = x.shape;
    for (const Resampled& one : pass) {
      shape[one.axis] = std::ssize(one.positions);
    }
    Work work =
        first + 2 >= axes.size() ? last : Work(planner.temporary(shape, x.order(), STORED_F32));
    work.task.number = last.task.number;
    work.input(SLOT_A) = x;
    launch_pass(planner, work, pass.size() == 2 ? &pass.front() : nullptr, pass.back());
    x = work.result();
  }
}

void plan_resize(Planner& planner, const Unit& unit) {
  const Node node = unit.head;
  const View x = planner.view(node.input(0));
  Work work = planner.begin(unit, x.order());
  if (work.result().size() == 0) {
    return;
  }
  const base::Resampling resampling(node);
  const TensorView region = node.input(2) ? planner.tensor(node.input(2)) : TensorView();
  std::vector<Resampled> axes;
  for (const base::ResizeAxis& axis :
       base::resize_axes(node, x.shape, planner.tensor(node.input(1)), region)) {
    Resampled& one =
        axes.emplace_back(Resampled{static_cast<size_t>(node.ints("axes")[axes.size()])});
    for (int64_t position = 0; position < axis.output; ++position) {
      one.positions.push_back(resampling.taps(axis, position));
    }
  }
  work.task.number = static_cast<float>(node.real("fill", 0));
  resample(planner, x, std::move(axes), work);
}

void check_pad(Node node) {
  check_f32(node);
  supported_if(node.input(2).is_constant(), "it pads only with a constant that is known at load");
}

void plan_pad(Planner& planner, const Unit& unit) {
  const Node node = unit.head;
  const View x = planner.view(node.input(0));
  Work work = planner.begin(unit, x.order());
  if (work.result().size() == 0) {
    return;
  }
  const Dims pads = planner.tensor(node.input(1)).elements<const int64_t>();
  const base::PadMode mode = base::pad_mode_of(node);
  std::vector<Resampled> axes;
  for (size_t axis = 0; axis < x.shape.size(); ++axis) {
    const base::PadAxis padded(x.shape[axis], pads[axis], pads[x.shape.size() + axis]);
    Resampled& one = axes.emplace_back(Resampled{axis});
    for (int64_t position = 0; position < padded.output; ++position) {
      const int64_t source = padded.source(mode, position);
      one.positions.push_back(source < 0 ? Taps() : Taps{{padded.first + source, 1}});
    }
  }
  work.task.number = unit.fill;
  resample(planner, x, std::move(axes), work);
}

}  // namespace

Operators resampling_operators() {
  return {{"resize", check_f32, plan_resize, {"resample"}},
          {"pad", check_pad, plan_pad, {"resample"}}};
}

}  // namespace hexrun::gpu
