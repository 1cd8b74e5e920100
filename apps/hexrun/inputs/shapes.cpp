#include "inputs/shapes.hpp"

#include "lib/text/names.hpp"
#include "lib/text/parsing.hpp"

namespace hexrun::cli {

std::vector<Shape> parse_shapes(std::string_view given) {
  constexpr int64_t kLongestRange = 1'000'000;
  Shape first;
  Shape steps;
  int64_t count = 1;
  for (const std::string_view extent :
       given.empty() ? std::vector<std::string_view>() : split(given, 'x')) {
    const size_t dots = extent.find("..");
    first.push_back(parse_number<uint32_t>(extent.substr(0, dots)));
    steps.push_back(dots == std::string_view::npos ? 0 : 1);
    if (steps.back() != 0) {
      const int64_t length = parse_number<uint32_t>(extent.substr(dots + 2)) - first.back() + 1;
      usage_if(length < 1 || length > kLongestRange, "the range ", extent, " must hold from 1 to ",
               kLongestRange, " extents");
      usage_if(std::ranges::count(steps, 1) > 1 && length != count,
               "the ranges move together, but differ in length");
      count = length;
    }
  }
  std::vector<Shape> shapes(count, first);
  for (int64_t i = 0; i < count; ++i) {
    std::ranges::transform(first, steps, shapes[i].begin(),
                           [&](int64_t extent, int64_t step) { return extent + i * step; });
  }
  return shapes;
}

}  // namespace hexrun::cli
