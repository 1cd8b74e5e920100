#include "session/state_length.hpp"

namespace hexrun::core {

// An empty state may not have known its other extents, so several of its axes can grow at once. The
// length is then the one that grew by an extent of the inputs, or else the last but one. If
// two grew by different such extents, only the next step can tell.
void StateLength::observe(const Tensor& before, const Tensor& after, const Shape& open_extents) {
  if (before.rank != after.rank) {
    *this = {};
    return;
  }
  const auto growth = [&](int64_t axis) { return after.dims[axis] - before.dims[axis]; };
  if (axis_ && knowledge_ != Knowledge::kGuessed) {
    knowledge_ = growth(*axis_) > 0 ? knowledge_ : Knowledge::kStopped;
    return;
  }
  Shape grown;
  for (int64_t axis = 0; axis < after.rank; ++axis) {
    if (growth(axis) > 0) {
      grown.push_back(axis);
    }
  }
  const auto follows_inputs = [&](int64_t axis) {
    return std::ranges::count(open_extents, growth(axis)) > 0;
  };
  const auto likelihood = [&](int64_t axis) {
    return std::pair(follows_inputs(axis), axis == after.rank - 2);
  };
  axis_ = grown.empty() ? std::optional<size_t>() : std::ranges::max(grown, {}, likelihood);
  knowledge_ = grown.size() == 1 ? Knowledge::kGrowing : Knowledge::kGuessed;
  const auto is_rival = [&](int64_t axis) {
    return follows_inputs(axis) && growth(axis) != growth(*axis_);
  };
  if (std::ranges::any_of(grown, is_rival)) {
    axis_.reset();
    knowledge_ = Knowledge::kUnclear;
  }
}

void StateLength::replace(const Tensor& declared, const Tensor& before, const Tensor& after) {
  if (axis_ && before.rank == after.rank) {
    return;
  }
  const auto is_open = [&](int64_t from_end) {
    return !is_known(declared.dims[declared.rank - from_end]);
  };
  const bool is_cache = declared.rank >= 4 && !is_open(3) && is_open(2) && !is_open(1);
  axis_ = is_cache ? std::optional<size_t>(declared.rank - 2) : std::nullopt;
  knowledge_ = is_cache || declared.has_shape() ? Knowledge::kGuessed : Knowledge::kUnclear;
}

}  // namespace hexrun::core
