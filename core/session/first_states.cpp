#include "session/first_states.hpp"

#include <cstring>
#include <ranges>

namespace hexrun::core {
namespace {

int64_t count_open_axes(const Tensor& declared) {
  return std::ranges::count(declared.shape(), HXR_UNKNOWN);
}

size_t first_open_axis(const Tensor& declared) {
  return std::ranges::find(declared.shape(), HXR_UNKNOWN) - declared.shape().begin();
}

/// Such as [1, heads, ?, size].
bool looks_like_cache(const Tensor& declared) {
  return declared.rank >= 4 && count_open_axes(declared) == 1 && first_open_axis(declared) > 0;
}

}  // namespace

Tensor StateGuess::first_value(const Tensor& declared) const {
  Shape shape = declared.copy_shape();
  const int64_t open_axes = count_open_axes(declared);
  if (open_axes > 1 || (open_axes == 1 && !lone_axis_grows)) {
    shape[first_open_axis(declared)] = batch;
  }
  std::ranges::replace(shape, HXR_UNKNOWN, 0);
  const TensorView type(declared.dtype, shape);
  Tensor zeros = Tensor::borrow(&type).allocated();
  std::memset(zeros.data, 0, zeros.bytes());
  return zeros;
}

bool StateGuess::is_borne_out(const Tensor& declared, const Tensor& first, const Tensor& next) {
  if (count_open_axes(declared) != 1) {
    return true;
  }
  const size_t axis = first_open_axis(declared);
  return first.dims[axis] == 0 ? next.dims[axis] > 0 : next.dims[axis] == first.dims[axis];
}

std::vector<StateGuess> guess_states(const Tensors& declared, const Shape& open_extents) {
  constexpr size_t kMostBatches = 3;
  const int64_t most_open = std::ranges::max(declared | std::views::transform(count_open_axes));
  std::vector<StateGuess> guesses;
  Shape batches = open_extents;
  batches.push_back(1);
  for (const int64_t batch : batches) {
    const bool is_new = std::ranges::count(guesses, batch, &StateGuess::batch) == 0;
    if (is_new && guesses.size() < (most_open > 0 ? kMostBatches : 1)) {
      guesses.push_back({batch, false});
    }
  }
  if (most_open == 1) {
    const bool is_likely = std::ranges::any_of(declared, looks_like_cache);
    guesses.insert(is_likely ? guesses.begin() : guesses.end(), StateGuess::as_length());
  }
  return guesses;
}

}  // namespace hexrun::core
