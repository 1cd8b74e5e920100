// A list of tensors, packed into 64-bit words so that control flow carries it like any tensor. Each
// item has its type, its rank, its extents, its packed offsets after their length, and its
// elements.
#pragma once

#include <numeric>
#include <utility>

#include "hexrun/sdk/graph.hpp"

namespace hexrun::base {

using TensorList = std::vector<TensorView>;

inline int64_t words_for(const TensorView& item) {
  return static_cast<int64_t>(item.bytes() + 7) / 8;
}

/// The items point into the words.
inline TensorList unpack_list(Dims words) {
  const auto take = [&](int64_t count) {
    require(count >= 0 && count <= std::ssize(words), "its input is not a list of tensors");
    return std::exchange(words, words.subspan(count)).first(count);
  };
  TensorList items;
  while (!words.empty()) {
    const auto dtype = static_cast<hxr_dtype>(take(1)[0]);
    TensorView item(dtype, take(take(1)[0]));
    item = item.with_lod(take(take(1)[0]));
    item.data = const_cast<int64_t*>(take(words_for(item)).data());
    items.push_back(item);
  }
  return items;
}

inline Shape pack_list(const TensorList& items) {
  Shape words;
  for (const TensorView& item : items) {
    words.push_back(item.dtype);
    for (const Dims list : {item.shape(), item.packed_lod()}) {
      words.push_back(std::ssize(list));
      words.insert(words.end(), list.begin(), list.end());
    }
    const size_t start = words.size();
    words.resize(start + words_for(item));
    std::copy_n(static_cast<const std::byte*>(item.data), item.bytes(),
                reinterpret_cast<std::byte*>(words.data() + start));
  }
  return words;
}

/// The items, one after another along an axis that they have or, with `stacks`, a new one.
struct Joined {
  Joined(const TensorList& items, int64_t given_axis, bool stacks) {
    require(!items.empty(), "it has no tensors to join");
    const TensorView& first = items[0];
    dtype = first.dtype;
    axis = sdk::normalize_axis(given_axis, first.rank + (stacks ? 1 : 0));
    for (const TensorView& item : items) {
      require(item.rank == first.rank && item.dtype == dtype, "it cannot join ", first, " and ",
              item);
      Shape rest = item.copy_shape();
      rest.insert(rest.begin() + axis, stacks ? 1 : 0, 1);
      extents.push_back(std::exchange(rest[axis], 0));
      require(shape.empty() || shape == rest, "it cannot join ", first, " and ", item);
      shape = rest;
    }
    shape[axis] = std::reduce(extents.begin(), extents.end());
    const int64_t blocks = count_elements(shape) > 0 ? count_elements(Dims(shape).first(axis)) : 0;
    for (int64_t block = 0; block < blocks; ++block) {
      for (const TensorView& item : items) {
        const size_t size = item.bytes() / blocks;
        const auto* start = static_cast<const std::byte*>(item.data) + block * size;
        bytes.insert(bytes.end(), start, start + size);
      }
    }
  }

  TensorView view() const { return {dtype, shape, bytes.data()}; }

  hxr_dtype dtype;
  int64_t axis;
  Shape shape;
  Shape extents;  ///< Each item's share of the axis.
  std::vector<std::byte> bytes;
};

}  // namespace hexrun::base
