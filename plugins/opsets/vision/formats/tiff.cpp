// TIFF, by libtiff's interface for RGBA. Of several pages, the first is read.
#include <tiffio.h>

#include "formats/formats.hpp"

namespace hexrun::vision {
namespace {

constexpr const char* kUnreadableTiff = "cannot read the TIFF: ";

/// The file, and libtiff's first complaint about it.
struct Source {
  static Source& of(thandle_t handle) { return *static_cast<Source*>(handle); }

  const char* reason() const {
    return complaint[0] != 0 ? complaint.data() : "the file is damaged";
  }

  std::string_view file;
  uint64_t position = 0;
  std::array<char, 1024> complaint{};  ///< `TIFFRGBAImageBegin` needs this size.
};

tmsize_t read_tiff_bytes(thandle_t handle, void* to, tmsize_t count) {
  Source& source = Source::of(handle);
  const size_t copied = source.file.copy(static_cast<char*>(to), count,
                                         std::min(source.position, source.file.size()));
  source.position += copied;
  return static_cast<tmsize_t>(copied);
}

toff_t seek(thandle_t handle, toff_t offset, int whence) {
  Source& source = Source::of(handle);
  const uint64_t origin = whence == SEEK_CUR ? source.position : source.file.size();
  return source.position = (whence == SEEK_SET ? 0 : origin) + offset;
}

/// With this, libtiff reads the file's bytes where they are.
int map_file(thandle_t handle, void** bytes, toff_t* size) {
  *bytes = const_cast<char*>(Source::of(handle).file.data());
  *size = Source::of(handle).file.size();
  return 1;
}

[[gnu::format(printf, 4, 0)]] int keep_error(TIFF* /*tiff*/, void* handle, const char* /*module*/,
                                             const char* format, va_list values) {
  if (auto& complaint = Source::of(handle).complaint; complaint[0] == 0) {
    vsnprintf(complaint.data(), complaint.size(), format, values);
  }
  return 1;
}

/// The codecs for JPEG and for faxes only warn when they make up pixels.
[[gnu::format(printf, 4, 0)]] int weigh_warning(TIFF* tiff, void* handle, const char* module,
                                                const char* format, va_list values) {
  const std::string_view name = module != nullptr ? module : "";
  const bool is_loss = name == "JPEGLib" || std::string_view(format).starts_with("Premature");
  return is_loss ? keep_error(tiff, handle, module, format, values) : 1;
}

std::unique_ptr<TIFF, void (*)(TIFF*)> opened(Source& source) {
  const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                             TIFFOpenOptionsFree);
  if (!options) {
    throw std::bad_alloc();
  }
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_error, &source);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), weigh_warning, &source);
  return {
      TIFFClientOpenExt(
          "file", "r", &source, read_tiff_bytes,
          [](thandle_t, void*, tmsize_t) { return tmsize_t{}; }, seek, [](thandle_t) { return 0; },
          [](thandle_t handle) -> toff_t { return Source::of(handle).file.size(); }, map_file,
          [](thandle_t, void*, toff_t) {}, options.get()),
      TIFFClose};
}

/// The size of a tile or of a strip.
cv::Size2l block_of(TIFF* tiff, cv::Size picture) {
  uint32_t width = picture.width;
  uint32_t height = picture.height;
  if (TIFFIsTiled(tiff) != 0) {
    TIFFGetField(tiff, TIFFTAG_TILEWIDTH, &width);
    TIFFGetField(tiff, TIFFTAG_TILELENGTH, &height);
    return {width, height};
  }
  TIFFGetField(tiff, TIFFTAG_ROWSPERSTRIP, &height);
  return {width, std::min<int64_t>(height, picture.height)};
}

/// libtiff premultiplies colours but not greys, and takes any fourth sample for transparency, even
/// one that the file does not mark so, such as infrared.
void make_opaque(const TIFFRGBAImage& image, cv::Mat& rgba) {
  uint16_t count = 0;
  const uint16_t* extras = nullptr;
  TIFFGetField(image.tif, TIFFTAG_EXTRASAMPLES, &count, &extras);
  const uint16_t kind = count > 0 ? extras[0] : EXTRASAMPLE_UNSPECIFIED;
  if (kind == EXTRASAMPLE_UNASSALPHA && image.photometric != PHOTOMETRIC_RGB &&
      image.isContig != 0) {
    return;  // The canvas blends these.
  }
  for (cv::Vec4b& pixel : std::span(rgba.ptr<cv::Vec4b>(), rgba.total())) {
    const int white = kind == EXTRASAMPLE_UNSPECIFIED ? 0 : UINT8_MAX - pixel[3];
    pixel += cv::Vec4b(white, white, white, UINT8_MAX);
  }
}

}  // namespace

void decode_tiff(Call call, std::string_view file) {
  static_assert(std::endian::native == std::endian::little,
                "libtiff puts red in a word's low byte");
  Source source{file};
  const auto tiff = opened(source);
  TIFFRGBAImage image{};
  const bool has_begun =
      tiff && TIFFRGBAImageBegin(&image, tiff.get(), 1, source.complaint.data()) != 0;
  require(has_begun, kUnreadableTiff, source.reason());
  const std::unique_ptr<TIFFRGBAImage, void (*)(TIFFRGBAImage*)> owner(&image, TIFFRGBAImageEnd);
  uint16_t format = SAMPLEFORMAT_UINT;
  TIFFGetField(tiff.get(), TIFFTAG_SAMPLEFORMAT, &format);
  require(format != SAMPLEFORMAT_INT, kUnreadableTiff,
          "the samples must be unsigned, but are signed");
  source.complaint[0] = 0;  // Any so far was of a tag that the pixels do not need.

  const cv::Size size = size_of(image.height, image.width);
  const cv::Size2l block = block_of(tiff.get(), size);
  const int64_t block_bytes =
      TIFFIsTiled(tiff.get()) != 0 ? TIFFTileSize(tiff.get()) : TIFFStripSize(tiff.get());
  const int64_t band_width = std::max<int64_t>(block.width, size.width);
  require(block.height > 0 && block.height <= kMostPixelsInOneStep / band_width &&
              block_bytes <= 8 * kMostPixelsInOneStep,
          kUnreadableTiff, "a strip, or a row of tiles, has more than ", kMostPixelsInOneStep,
          " pixels, which is the limit; save it with smaller ones");

  Canvas canvas(call, size.height, size.width, image.orientation);
  image.req_orientation = image.orientation;  // So libtiff turns nothing.
  const int rows = static_cast<int>(std::min<int64_t>(block.height, size.height));
  const Scratch band({size.width, rows}, CV_8UC4);
  const Reservation own_copy(block_bytes * (image.isContig != 0 ? 1 : 4));
  for (int top = 0; top < size.height; top += rows) {
    cv::Mat rgba = band.mat.rowRange(0, std::min(rows, size.height - top));
    image.row_offset = top;
    const int is_read = TIFFRGBAImageGet(&image, rgba.ptr<uint32_t>(), rgba.cols, rgba.rows);
    require(is_read != 0 && source.complaint[0] == 0, kUnreadableTiff, source.reason());
    sdk::stop_if_cancelled();
    make_opaque(image, rgba);
    canvas.put(rgba, top);
  }
}

}  // namespace hexrun::vision
