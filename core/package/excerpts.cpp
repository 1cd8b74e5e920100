#include "package/excerpts.hpp"

#include <cstring>

#include "hexrun/sdk/loop_nest.hpp"

namespace hexrun::core::package {
namespace {

bool stays_within(Dims extents, Dims walk, int64_t size) {
  if (walk.size() != extents.size() + 1 || walk[0] < 0 || walk[0] >= size) {
    return false;
  }
  int64_t room = size - 1 - walk[0];
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    const int64_t stride = walk[axis + 1];
    if (extents[axis] < 1 || stride < 0 || stride > size ||
        (stride > 0 && extents[axis] - 1 > room / stride)) {
      return false;
    }
    room -= (extents[axis] - 1) * stride;
  }
  return true;
}

}  // namespace

bool are_sound(std::span<const Excerpt> excerpts, const Tensor& type, std::string_view section) {
  const auto section_size = static_cast<int64_t>(section.size() / size_of(type.dtype));
  int64_t left = type.size();
  for (const Excerpt& excerpt : excerpts) {
    if (excerpt.extents.size() > HXR_MAX_RANK ||
        !stays_within(excerpt.extents, excerpt.in_constant, type.size()) ||
        !stays_within(excerpt.extents, excerpt.in_section, section_size)) {
      return false;
    }
    left -= count_elements(excerpt.extents);
    if (left < 0) {
      return false;
    }
  }
  return left == 0 && type.size() <= section_size;
}

Tensor gather(std::span<const Excerpt> excerpts, const Tensor& type, std::string_view section) {
  Tensor tensor = type.allocated();
  std::memset(tensor.data, 0, tensor.bytes());
  const size_t each = size_of(type.dtype);
  for (const Excerpt& excerpt : excerpts) {
    char* const to = static_cast<char*>(tensor.data) + excerpt.in_constant[0] * each;
    const char* const from = section.data() + excerpt.in_section[0] * each;
    const sdk::LoopNest<2> nest(excerpt.extents, {sdk::Axes(Dims(excerpt.in_constant).subspan(1)),
                                                  sdk::Axes(Dims(excerpt.in_section).subspan(1))});
    nest.for_each(
        [&](const auto& at) { std::memcpy(to + at[0] * each, from + at[1] * each, each); });
  }
  return tensor;
}

}  // namespace hexrun::core::package
