// Offsets that cut a tensor's first axis into sequences ("level of detail"), and their packed form.
#pragma once

#include "hexrun/tensor.hpp"

namespace hexrun {

/// The outermost level first. The last level counts rows, and each other the next one's sequences.
using Lod = std::vector<Shape>;

/// For each level, its length and then its offsets. No levels pack to nothing.
inline Shape pack_lod(const Lod& lod) {
  Shape packed;
  for (const Shape& level : lod) {
    packed.push_back(std::ssize(level));
    packed.insert(packed.end(), level.begin(), level.end());
  }
  return packed;
}

inline Lod unpack_lod(Dims packed) {
  Lod lod;
  while (!packed.empty()) {
    require(packed[0] > 0 && packed[0] < std::ssize(packed),
            "a packed LoD must give each level's length before its offsets, but is ", packed);
    const Dims level = packed.subspan(1, packed[0]);
    lod.emplace_back(level.begin(), level.end());
    packed = packed.subspan(level.size() + 1);
  }
  return lod;
}

/// Offsets follow a tensor through operators that may change its rows, and then no longer apply.
inline bool lod_fits(const Lod& lod, const TensorView& tensor) {
  return !lod.empty() && tensor.rank > 0 && lod.back().back() == tensor.dims[0];
}

/// Throws, with the cause, unless the levels are offsets that cover the tensor's rows.
inline void check_lod(const Lod& lod, const TensorView& tensor) {
  require(lod.empty() || tensor.rank > 0, "a scalar cannot have a LoD");
  for (size_t i = 0; i < lod.size(); ++i) {
    const Shape& level = lod[i];
    const bool last = i + 1 == lod.size();
    const int64_t end = last ? tensor.dims[0] : std::ssize(lod[i + 1]) - 1;
    if (level[0] == 0 && std::ranges::is_sorted(level) && level.back() == end) {
      continue;
    }
    Shape sums{0};
    for (const int64_t length : level) {
      sums.push_back(length < 0 || length > end ? end + 1
                                                : std::min(sums.back() + length, end + 1));
    }
    require(sums.back() != end, "the LoD ", level, " holds lengths, but must hold offsets: ", sums);
    require(level[0] == 0, "the LoD ", level, " does not start at 0");
    require(std::ranges::is_sorted(level), "the offsets of the LoD ", level, " decrease");
    fail(HXR_ERROR_INVALID, "the LoD ", level, " ends at ", level.back(), ", but ",
         last ? "the tensor has " : "the next level has ", end, last ? " rows" : " sequences");
  }
}

}  // namespace hexrun
