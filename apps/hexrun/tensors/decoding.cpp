#include "tensors/decoding.hpp"

#include <libexif/exif-data.h>
#include <png.h>
#include <turbojpeg.h>

#include <algorithm>
#include <memory>

#include "hexrun/error.hpp"

namespace hexrun::cli {
namespace {

bool is_png(std::string_view file) { return file.starts_with("\x89PNG"); }
bool is_jpeg(std::string_view file) { return file.starts_with("\xff\xd8\xff"); }

Pixels decode_png(std::string_view file) {
  png_image image{.version = PNG_IMAGE_VERSION};
  const std::unique_ptr<png_image, void (*)(png_image*)> owner(&image, png_image_free);
  require(png_image_begin_read_from_memory(&image, file.data(), file.size()) != 0,
          "it is a damaged PNG: ", image.message);
  image.format = PNG_FORMAT_RGBA;
  image.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;  // Or 16-bit samples would be taken as linear light.
  Pixels pixels(image.height, image.width);
  std::vector<uint8_t> rgba(4 * pixels.height * pixels.width);
  require(png_image_finish_read(&image, nullptr, rgba.data(), 0, nullptr) != 0,
          "it is a damaged or truncated PNG: ", image.message);
  // Viewers blend the stored values, where libpng would blend in linear light.
  for (size_t i = 0; i < pixels.rgb.size(); ++i) {
    const int ink = (UINT8_MAX - rgba[i / 3 * 4 + i % 3]) * rgba[i / 3 * 4 + 3];
    pixels.rgb[i] = UINT8_MAX - (ink + UINT8_MAX / 2) / UINT8_MAX;
  }
  return pixels;
}

/// From 1, for upright, to 8.
int exif_orientation(const unsigned char* file, size_t size) {
  const std::unique_ptr<ExifData, void (*)(ExifData*)> exif(exif_data_new_from_data(file, size),
                                                            exif_data_unref);
  const ExifEntry* entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) {
    return 1;
  }
  const int orientation = exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
  return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

Pixels upright(const Pixels& stored, int orientation) {
  const bool swap_axes = orientation >= 5;
  const bool flip_columns = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool flip_rows =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Pixels shown(swap_axes ? stored.width : stored.height, swap_axes ? stored.height : stored.width);
  uint8_t* next = shown.rgb.data();
  for (int64_t y = 0; y < shown.height; ++y) {
    for (int64_t x = 0; x < shown.width; ++x) {
      const int64_t row = swap_axes ? x : y;
      const int64_t column = swap_axes ? y : x;
      next = std::copy_n(stored.at(flip_rows ? stored.height - 1 - row : row,
                                   flip_columns ? stored.width - 1 - column : column),
                         3, next);
    }
  }
  return shown;
}

Pixels decode_jpeg(std::string_view file) {
  const std::unique_ptr<void, int (*)(tjhandle)> decoder(tjInitDecompress(), tjDestroy);
  const auto check = [&](int status) {
    const bool is_warning = tjGetErrorCode(decoder.get()) == TJERR_WARNING;
    const std::string_view reason = tjGetErrorStr2(decoder.get());
    // Some cameras pad between segments, which loses nothing.
    require(
        status == 0 || (is_warning && reason.find("extraneous bytes") != std::string_view::npos),
        "it is a JPEG that cannot be read: ", reason);
  };
  const auto* bytes = reinterpret_cast<const unsigned char*>(file.data());
  int width = 0;
  int height = 0;
  int subsampling = 0;
  int colours = 0;
  check(tjDecompressHeader3(decoder.get(), bytes, file.size(), &width, &height, &subsampling,
                            &colours));
  require(colours != TJCS_CMYK && colours != TJCS_YCCK, "it is a CMYK JPEG; save it as RGB");
  require(file.rfind("\xff\xd9") != std::string_view::npos,
          "it is a JPEG that cannot be read: it is truncated");
  Pixels pixels(height, width);
  check(tjDecompress2(decoder.get(), bytes, file.size(), pixels.rgb.data(), 0, 0, 0, TJPF_RGB,
                      TJFLAG_ACCURATEDCT | TJFLAG_LIMITSCANS));
  return upright(pixels, exif_orientation(bytes, file.size()));
}

}  // namespace

Pixels::Pixels(int64_t rows, int64_t columns) : height(rows), width(columns) {
  require(std::min(rows, columns) > 0 && std::max(rows, columns) <= kLongestSide, "a picture of ",
          rows, "x", columns, " is out of range: a side has from 1 to ", kLongestSide, " pixels");
  rgb.assign(3 * rows * columns, UINT8_MAX);
}

bool is_picture(std::string_view file) { return is_png(file) || is_jpeg(file); }

Pixels decode_picture(std::string_view file) {
  return is_png(file) ? decode_png(file) : decode_jpeg(file);
}

}  // namespace hexrun::cli
