// Concatenates or stacks the items of a list of tensors.
#pragma once

#include <numeric>

#include "common/tensor_list.hpp"

namespace hexrun::base {

/// Checks that the items can be concatenated along one of their axes or, with `stacks`, stacked
/// along a new one, and works out the result's type.
struct ListConcat {
  ListConcat(TensorList list, int64_t given_axis, bool stacks) : items(std::move(list)) {
    require(!items.empty(), "the list has no tensors to join, and needs at least one");
    const TensorView& first = items[0];
    dtype = first.dtype;
    axis = sdk::normalize_axis(given_axis, first.rank + (stacks ? 1 : 0));
    for (const TensorView& item : items) {
      require(item.rank == first.rank && item.dtype == dtype, "cannot join ", first, " and ", item,
              ": the items must have one type and one rank");
      Shape rest = item.copy_shape();
      rest.insert(rest.begin() + axis, stacks ? 1 : 0, 1);
      extents.push_back(std::exchange(rest[axis], 0));
      require(shape.empty() || shape == rest, "cannot join ", first, " and ", item,
              ": the items may differ only along axis ", axis);
      shape = rest;
    }
    shape[axis] = std::reduce(extents.begin(), extents.end());
  }

  /// Allocates an output of the call, and copies the items into it.
  void write(sdk::Call call, size_t output) const {
    auto* next = static_cast<std::byte*>(call.allocate_output(output, {dtype, shape}).data);
    const int64_t blocks = count_elements(shape) > 0 ? count_elements(Dims(shape).first(axis)) : 0;
    for (int64_t block = 0; block < blocks; ++block) {
      sdk::stop_if_cancelled();
      for (const TensorView& item : items) {
        const size_t size = item.bytes() / blocks;
        next = std::copy_n(static_cast<const std::byte*>(item.data) + block * size, size, next);
      }
    }
  }

  TensorList items;
  hxr_dtype dtype;
  int64_t axis;
  Shape shape;
  Shape extents;  ///< Each item's share of the axis.
};

}  // namespace hexrun::base
