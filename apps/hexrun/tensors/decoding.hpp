// PNG and JPEG files, as a viewer shows them: upright, and on white where they are transparent.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace hexrun::cli {

inline constexpr int64_t kLongestSide = 16384;

/// Red, green and blue bytes, row by row.
struct Pixels {
  /// White. Throws if a side is 0 or longer than kLongestSide.
  Pixels(int64_t rows, int64_t columns);

  const uint8_t* at(int64_t y, int64_t x) const { return &rgb[3 * (y * width + x)]; }

  int64_t height;
  int64_t width;
  std::vector<uint8_t> rgb;
};

bool is_picture(std::string_view file);
Pixels decode_picture(std::string_view file);

}  // namespace hexrun::cli
