// What all formats share: orientation and transparency.
#include <libexif/exif-data.h>

#include "formats/formats.hpp"

namespace hexrun::vision {
namespace {

/// A band of the widest picture still fits a processor's cache.
constexpr int kBandRows = 32;

/// Blends the stored values, as viewers do, and not linear light.
void lay_on_white(const cv::Mat& rgba, cv::Mat& rgb) {
  rgb.create(rgba.size(), CV_8UC3);
  uint8_t* next = rgb.data;
  for (int y = 0; y < rgba.rows; ++y) {
    for (const cv::Vec4b& pixel : std::span(rgba.ptr<cv::Vec4b>(y), rgba.cols)) {
      for (int colour = 0; colour < 3; ++colour) {
        *next++ = UINT8_MAX - scaled_level(UINT8_MAX - pixel[colour], pixel[3]);
      }
    }
  }
}

}  // namespace

Canvas::Canvas(Call call, int64_t height, int64_t width, uint32_t orientation)
    : orientation_(orientation <= 8 ? orientation : 1), stored_(size_of(height, width)) {
  const Type type = orientation_ >= 5 ? picture_type(width, height) : picture_type(height, width);
  shown_ = pixels_of(call.allocate_output(0, type.view()));
}

void Canvas::put(const cv::Mat& rows, int top) {
  for (int first = 0; first < rows.rows; first += kBandRows) {
    put_band(rows.rowRange(first, std::min(first + kBandRows, rows.rows)), top + first);
  }
}

void Canvas::fill(int channels, const std::function<void(int, uint8_t*)>& read) {
  cv::Mat band(kBandRows, stored_.width, CV_8UC(channels));
  for (int top = 0; top < stored_.height; top += kBandRows) {
    const int count = std::min(kBandRows, stored_.height - top);
    for (int row = 0; row < count; ++row) {
      read(top + row, band.ptr(row));
    }
    put_band(band.rowRange(0, count), top);
  }
}

// An orientation reverses each stored row or not, reverses their order or not, and from 5 on
// makes columns of them.
void Canvas::put_band(const cv::Mat& rows, int top) {
  sdk::stop_if_cancelled();
  const bool mirrors = orientation_ == 2 || orientation_ == 3 || orientation_ >= 7;
  const bool inverts =
      orientation_ == 3 || orientation_ == 4 || orientation_ == 6 || orientation_ == 7;
  cv::Mat band = rows;
  if (band.channels() == 4) {
    lay_on_white(band, opaque_);
    band = opaque_;
  }
  if (mirrors || inverts) {
    cv::flip(band, turned_, mirrors && inverts ? -1 : static_cast<int>(mirrors));
    band = turned_;
  }
  const int first = inverts ? stored_.height - top - band.rows : top;
  if (orientation_ >= 5) {
    cv::transpose(band, shown_.colRange(first, first + band.rows));
  } else {
    band.copyTo(shown_.rowRange(first, first + band.rows));
  }
}

uint32_t exif_orientation(std::string_view data) {
  constexpr size_t kMostRead = 1 << 16;  // By libexif.
  if (data.empty()) {
    return 1;
  }
  const std::string block =
      text(data.starts_with(kExifPrefix) ? "" : kExifPrefix, data.substr(0, kMostRead));
  const std::unique_ptr<ExifData, void (*)(ExifData*)> exif(
      exif_data_new_from_data(bytes_of(block), block.size()), exif_data_unref);
  // libexif has made a short of any other kind of integer by now.
  const ExifEntry* entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) {
    return 1;
  }
  return exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
}

}  // namespace hexrun::vision
