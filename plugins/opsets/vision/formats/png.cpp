// PNG, by libpng. Samples are taken as they are stored, whatever gamma or profile the file names.
#include <png.h>

#include "formats/formats.hpp"

namespace hexrun::vision {
namespace {

[[noreturn]] void refuse_png(png_structp png, const char* reason) {
  fail(HXR_ERROR_INVALID, static_cast<const char*>(png_get_error_ptr(png)), reason);
}

void ignore_warning(png_structp /*png*/, const char* /*warning*/) {}

struct Reader {
  ~Reader() { png_destroy_read_struct(&png, &info, nullptr); }

  std::string preface = "the PNG is damaged or truncated: ";
  png_structp png =
      png_create_read_struct(PNG_LIBPNG_VER_STRING, preface.data(), refuse_png, ignore_warning);
  png_infop info = png_create_info_struct(png);
};

struct Writer {
  ~Writer() { png_destroy_write_struct(&png, &info); }

  std::string preface = "cannot write the PNG: ";
  png_structp png =
      png_create_write_struct(PNG_LIBPNG_VER_STRING, preface.data(), refuse_png, ignore_warning);
  png_infop info = png_create_info_struct(png);
};

struct Unread {
  std::string_view bytes;
  Pacer pacer;
};

void read_png_bytes(png_structp png, png_bytep to, size_t count) {
  Unread& unread = *static_cast<Unread*>(png_get_io_ptr(png));
  if (count > unread.bytes.size()) {
    refuse_png(png, "the file ends early");
  }
  unread.pacer.stop_if_cancelled_before(count * 1000);  // Deflate shrinks data by up to this much.
  std::copy_n(unread.bytes.begin(), count, to);
  unread.bytes.remove_prefix(count);
}

void keep_bytes(png_structp png, png_bytep bytes, size_t count) {
  Scratch piece({static_cast<int>(count), 1}, CV_8U);
  std::copy_n(bytes, count, piece.mat.data);
  static_cast<std::vector<Scratch>*>(png_get_io_ptr(png))->push_back(std::move(piece));
}

/// The chunk may follow the pixels, where libpng would come to it too late. A chunk is its length,
/// its name, its data and a checksum.
uint32_t png_orientation(std::string_view file) {
  for (size_t at = 8; at + 12 <= file.size();) {
    const size_t length = png_get_uint_32(bytes_of(file) + at);
    if (file.substr(at + 4, 4) == "eXIf") {
      return exif_orientation(file.substr(at + 8, length));
    }
    at += length + 12;
  }
  return 1;
}

}  // namespace

void decode_png(Call call, std::string_view file) {
  Reader reader;
  if (reader.info == nullptr) {
    throw std::bad_alloc();
  }
  png_structp png = reader.png;
  Unread unread{file};
  png_set_read_fn(png, &unread, read_png_bytes);
  // Skips every chunk that the pixels do not need.
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
  png_read_info(png, reader.info);
  const cv::Size size =
      size_of(png_get_image_height(png, reader.info), png_get_image_width(png, reader.info));
  Canvas canvas(call, size.height, size.width, png_orientation(file));

  png_set_expand(png);
  png_set_strip_16(png);
  png_set_gray_to_rgb(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, reader.info);
  const int channels = png_get_channels(png, reader.info);
  if (passes == 1) {
    canvas.fill(channels, [&](int /*y*/, uint8_t* row) { png_read_row(png, row, nullptr); });
    return;
  }
  Scratch whole(size, CV_8UC(channels));
  for (int row = 0; row < passes * size.height; ++row) {
    unread.pacer.stop_if_cancelled_before(size.width);
    png_read_row(png, whole.mat.ptr(row % size.height), nullptr);
  }
  canvas.put(whole.mat, 0);
}

void encode_png(Call call, const cv::Mat& pixels) {
  Writer writer;
  if (writer.info == nullptr) {
    throw std::bad_alloc();
  }
  std::vector<Scratch> pieces;
  png_set_write_fn(writer.png, &pieces, keep_bytes, [](png_structp) {});
  png_set_IHDR(writer.png, writer.info, pixels.cols, pixels.rows, 8, PNG_COLOR_TYPE_RGB,
               PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  png_write_info(writer.png, writer.info);
  Pacer pacer;
  for (int y = 0; y < pixels.rows; ++y) {
    pacer.stop_if_cancelled_before(pixels.step);
    png_write_row(writer.png, pixels.ptr(y));
  }
  png_write_end(writer.png, nullptr);

  Shape size{0};
  std::ranges::for_each(pieces, [&](const Scratch& piece) { size[0] += piece.mat.cols; });
  auto next = call.allocate_output(0, {HXR_U8, size}).elements<uint8_t>().begin();
  for (const Scratch& piece : pieces) {
    next = std::copy_n(piece.mat.data, piece.mat.cols, next);
  }
}

}  // namespace hexrun::vision
