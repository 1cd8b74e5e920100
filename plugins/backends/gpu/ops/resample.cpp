// Resizing and padding. The host lists the cells that each position takes, two axes for each pass.
#include <bit>

#include "common/resized_axis.hpp"
#include "gpu/ops/operators.hpp"
#include "hexrun/base/padding.hpp"

namespace hexrun::gpu {
namespace {

using Taps = std::vector<base::Resampling::Tap>;

/// An axis that changes.
struct Resampled {
  size_t axis;
  int64_t positions;
  int64_t most_taps;
  std::function<Taps(int64_t position)> taps;

  int64_t most_words() const { return 1 + positions * (1 + 2 * most_taps); }
};

/// Appends the table that kernels/resample.glsl describes, and returns where it starts.
int append_table(base::Table<int32_t>& words, const Resampled& axis) {
  const size_t start = words.size();
  words.resize(start + axis.positions + 1);
  for (int64_t position = 0; position < axis.positions; ++position) {
    words[start + position] = static_cast<int32_t>(words.size());
    for (const auto& [cell, weight] : axis.taps(position)) {
      words.insert(words.end(), {static_cast<int32_t>(cell),
                                 std::bit_cast<int32_t>(static_cast<float>(weight))});
    }
  }
  words[start + axis.positions] = static_cast<int32_t>(words.size());
  return static_cast<int>(start);
}

/// With one axis, `along_y` is null.
void launch_pass(Planner& planner, Work& work, const Resampled* along_y, const Resampled& along_x) {
  const Resampled down = along_y != nullptr ? *along_y : Resampled{0, 1, 1, [](int64_t) {
                                                                     return Taps{{0, 1}};
                                                                   }};
  base::Table<int32_t> words;
  words.reserve(down.most_words() + along_x.most_words());
  work.task.along_y.table = append_table(words, down);
  work.task.along_x.table = append_table(words, along_x);
  const View table = arranged(planner.table(std::move(words)), {kNew, kNew, kNew, kNew, kNew, 0});
  const int64_t turns = down.most_taps * (along_x.most_taps + 2);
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
      shape[one.axis] = one.positions;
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
  const TensorView region = node.input(2) ? planner.tensor(node.input(2)) : TensorView();
  std::vector<Resampled> axes;
  const auto all = base::resize_axes(node, x.shape, planner.tensor(node.input(1)), region);
  for (size_t i = 0; i < all.size(); ++i) {
    if (const ResizedAxis axis(node, all[i]); !axis.is_identity()) {
      axes.push_back({static_cast<size_t>(node.ints("axes")[i]), axis.positions(), axis.most_taps(),
                      [axis](int64_t position) { return axis.taps(position); }});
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
    const auto taps = [=](int64_t position) {
      const int64_t source = padded.source(mode, position);
      return source < 0 ? Taps() : Taps{{padded.first + source, 1}};
    };
    if (padded.kept != x.shape[axis] || padded.output != padded.kept) {
      axes.push_back({axis, padded.output, 1, taps});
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
