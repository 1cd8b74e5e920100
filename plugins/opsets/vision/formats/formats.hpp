// The formats of pictures' files. Each decoder gives its rows to a canvas, a band at a time, so
// that the deadline is seen, and no second copy of the picture is needed.
// `docs/reference/pictures.md` has the rules.
//
// The libraries' error handlers must not return, so they throw. Linux's ABIs give C functions the
// tables that unwinding needs, and each library frees all that it holds with its one handle.
#pragma once

#include "families.hpp"

namespace hexrun::vision {

/// The most pixels in a piece that a library decodes in one step, with no look at the deadline.
inline constexpr int64_t kMostPixelsInOneStep = int64_t{1} << 26;

/// A call's output, which takes the pixels as a file stores them, and holds them upright.
class Canvas {
 public:
  /// Allocates the output, so that a memory limit is met before any work. The sides are the stored
  /// ones, and `orientation` is EXIF's: 1 is upright, and so is any number above 8.
  Canvas(Call call, int64_t height, int64_t width, uint32_t orientation);

  /// `rows` are RGB, or RGBA that is not premultiplied, and that is laid on white.
  void put(const cv::Mat& rows, int top);

  /// From the top down, has `read` fill each row, given its index, with 3 or 4 channels.
  void fill(int channels, const std::function<void(int, uint8_t*)>& read);

 private:
  void put_band(const cv::Mat& rows, int top);

  uint32_t orientation_;
  cv::Size stored_;
  cv::Mat shown_;
  cv::Mat opaque_;
  cv::Mat turned_;
};

/// Returns the orientation in EXIF data, with or without the prefix that a JPEG gives them, or 1 if
/// they have none.
uint32_t exif_orientation(std::string_view data);

inline constexpr std::string_view kExifPrefix("Exif\0\0", 6);

inline const uint8_t* bytes_of(std::string_view file) {
  return reinterpret_cast<const uint8_t*>(file.data());
}

/// a * b / 255, to the nearest.
inline int scaled_level(int a, int b) { return (a * b + UINT8_MAX / 2) / UINT8_MAX; }

void decode_bmp(Call call, std::string_view file);
void decode_jpeg(Call call, std::string_view file);
void decode_png(Call call, std::string_view file);
void decode_tiff(Call call, std::string_view file);
void decode_webp(Call call, std::string_view file);

void encode_png(Call call, const cv::Mat& pixels);

}  // namespace hexrun::vision
