// PNG and JPEG files, as a viewer shows them: upright, and on white where they are transparent.
#include <libexif/exif-data.h>
#include <png.h>
#include <turbojpeg.h>

#include "families.hpp"

namespace hexrun::vision {
namespace {

using PngOwner = std::unique_ptr<png_image, void (*)(png_image*)>;

const unsigned char* bytes_of(std::string_view file) {
  return reinterpret_cast<const unsigned char*>(file.data());
}

/// From 1, for upright, to 8.
int exif_orientation(std::string_view bytes) {
  const std::unique_ptr<ExifData, void (*)(ExifData*)> exif(
      exif_data_new_from_data(bytes_of(bytes), bytes.size()), exif_data_unref);
  const ExifEntry* entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) {
    return 1;
  }
  const int orientation = exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
  return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

/// A chunk is its length, its name, its data and a checksum. libexif wants a JPEG's prefix.
int png_orientation(std::string_view file) {
  for (size_t at = 8; at + 12 <= file.size();) {
    const size_t length = png_get_uint_32(bytes_of(file) + at);
    if (file.substr(at + 4, 4) == "eXIf") {
      return exif_orientation(text(std::string_view("Exif\0\0", 6), file.substr(at + 8, length)));
    }
    at += length + 12;
  }
  return 1;
}

/// Allocates the output first, so that a memory limit is met before any work. `fill` is given the
/// pixels as they are stored.
void give_upright(Call call, int64_t height, int64_t width, int orientation,
                  const std::function<void(cv::Mat&)>& fill) {
  const bool swaps_axes = orientation >= 5;
  const Type type = swaps_axes ? picture_type(width, height) : picture_type(height, width);
  cv::Mat shown = pixels_of(call.allocate_output(0, type.view()));
  cv::Mat stored = swaps_axes ? cv::Mat(shown.cols, shown.rows, CV_8UC3) : shown;
  fill(stored);
  if (swaps_axes) {
    cv::transpose(stored, shown);
  }
  if (orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7) {
    cv::flip(shown, shown, 1);
  }
  if (orientation == 3 || orientation == 4 || orientation >= 7) {
    cv::flip(shown, shown, 0);
  }
}

void decode_png(Call call, std::string_view file) {
  png_image image{.version = PNG_IMAGE_VERSION};
  const PngOwner owner(&image, png_image_free);
  require(png_image_begin_read_from_memory(&image, file.data(), file.size()) != 0,
          "it is a damaged PNG: ", image.message);
  image.format = PNG_FORMAT_RGBA;
  image.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;  // Or 16-bit samples would be taken as linear light.
  give_upright(call, image.height, image.width, png_orientation(file), [&](cv::Mat& stored) {
    std::vector<cv::Vec4b> rgba(stored.total());
    require(png_image_finish_read(&image, nullptr, rgba.data(), 0, nullptr) != 0,
            "it is a damaged or truncated PNG: ", image.message);
    // Viewers blend the stored values, where libpng would blend in linear light.
    uint8_t* next = stored.data;
    for (const cv::Vec4b& pixel : rgba) {
      for (int colour = 0; colour < 3; ++colour) {
        const int ink = (UINT8_MAX - pixel[colour]) * pixel[3];
        *next++ = UINT8_MAX - (ink + UINT8_MAX / 2) / UINT8_MAX;
      }
    }
  });
}

void decode_jpeg(Call call, std::string_view file) {
  const std::unique_ptr<void, int (*)(tjhandle)> decoder(tjInitDecompress(), tjDestroy);
  const auto check = [&](int status) {
    const bool is_warning = tjGetErrorCode(decoder.get()) == TJERR_WARNING;
    const std::string_view reason = tjGetErrorStr2(decoder.get());
    // Some cameras pad between segments, which loses nothing.
    require(
        status == 0 || (is_warning && reason.find("extraneous bytes") != std::string_view::npos),
        "it is a JPEG that cannot be read: ", reason);
  };
  int width = 0;
  int height = 0;
  int subsampling = 0;
  int colours = 0;
  check(tjDecompressHeader3(decoder.get(), bytes_of(file), file.size(), &width, &height,
                            &subsampling, &colours));
  require(colours != TJCS_CMYK && colours != TJCS_YCCK, "it is a CMYK JPEG; save it as RGB");
  require(file.rfind("\xff\xd9") != std::string_view::npos,
          "it is a JPEG that cannot be read: it is truncated");
  give_upright(call, height, width, exif_orientation(file), [&](cv::Mat& stored) {
    check(tjDecompress2(decoder.get(), bytes_of(file), file.size(), stored.data, 0, 0, 0, TJPF_RGB,
                        TJFLAG_ACCURATEDCT | TJFLAG_LIMITSCANS));
  });
}

Types infer_decode(Node /*node*/, Inputs inputs) {
  require_type(inputs[0], HXR_U8, {HXR_UNKNOWN}, "a file");
  return {picture_type()};
}

void decode(Node /*node*/, Call call) {
  const std::string_view file(static_cast<const char*>(call.input(0).data), call.input(0).bytes());
  require(!file.empty(), "it is empty");
  if (file.starts_with("\x89PNG")) {
    decode_png(call, file);
  } else {
    require(file.starts_with("\xff\xd8\xff"), "it is not a PNG or a JPEG");
    decode_jpeg(call, file);
  }
}

Types infer_encode(Node /*node*/, Inputs inputs) {
  checked_picture(inputs[0]);
  return {{HXR_U8, {HXR_UNKNOWN}}};
}

void encode(Node /*node*/, Call call) {
  const cv::Mat pixels = pixels_of(call.input(0));
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<uint32_t>(pixels.cols),
                  .height = static_cast<uint32_t>(pixels.rows),
                  .format = PNG_FORMAT_RGB};
  const PngOwner owner(&image, png_image_free);
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::vector<uint8_t> file(size);
  require(png_image_write_to_memory(&image, file.data(), &size, 0, pixels.data, 0, nullptr) != 0,
          "it cannot be made a PNG: ", image.message);
  file.resize(size);
  give(call, 0, {std::ssize(file)}, file);
}

}  // namespace

Ops file_ops() {
  return {{.name = "decode", .flags = HXR_OP_DATA_SIZED, .infer = infer_decode, .run = decode},
          {.name = "encode", .flags = HXR_OP_DATA_SIZED, .infer = infer_encode, .run = encode}};
}

}  // namespace hexrun::vision
