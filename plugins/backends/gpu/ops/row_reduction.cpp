#include "gpu/ops/row_reduction.hpp"

namespace hexrun::gpu {

// Lanes are added while the device is idle, while a lane's share is long, and while neighbouring
// lanes would read neighbouring elements.
void launch_lines(Planner& planner, std::string_view kernel, Work& work) {
  constexpr int64_t kShortestShare = 4;
  constexpr int64_t kLongestShare = 256;
  constexpr int64_t kWarp = 32;
  const View& x = *work.input(SLOT_A);
  const int64_t length = x.shape[kOuter];
  const int64_t lines =
      work.result().size() > 0 ? count_quads(work.result().sliced(kOuter, 0, 1)) : 0;
  const bool is_contiguous = x.is_contiguous(kOuter);
  int64_t lanes = 1;
  while (lanes < THREADS && length >= 2 * lanes * kShortestShare &&
         (lines * lanes < planner.limits().busy_groups * THREADS ||
          length > lanes * kLongestShare || (is_contiguous && lanes < kWarp))) {
    lanes *= 2;
  }
  work.task.extents = extents_of(work.result());
  work.task.extents.outer = static_cast<int>(length);
  work.task.lanes = static_cast<int>(lanes);
  work.task.lane_step = static_cast<int>(is_contiguous ? 1 : THREADS / lanes);
  const int64_t turns = divide_up(length, lanes) * (4 + work.task.chain_length);
  planner.launch(kernel, work, lines, divide_up(lines * lanes, THREADS), turns);
}

}  // namespace hexrun::gpu
