// BMP, which has no library of its own. The fields are those of Microsoft's BITMAPFILEHEADER, and
// then of BITMAPCOREHEADER, or of BITMAPINFOHEADER and its longer versions.
#include <bit>

#include "formats/formats.hpp"

namespace hexrun::vision {
namespace {

constexpr const char* kUnreadableBmp = "cannot read the BMP: ";

enum Compression : uint8_t { kNone, kRuns8, kRuns4, kMasks };

/// Reads a little-endian number of up to four bytes.
uint32_t number_at(std::string_view file, size_t at, size_t bytes) {
  require(at + bytes <= file.size(), kUnreadableBmp, "the file is truncated");
  uint32_t number = 0;
  while (bytes-- > 0) {
    number = number << 8 | bytes_of(file)[at + bytes];
  }
  return number;
}

/// Reads one of the palette indices that are packed into bytes, with the highest bits first.
uint8_t index_at(const uint8_t* bytes, size_t place, uint32_t bits) {
  return bytes[place * bits / 8] >> (8 - bits - place * bits % 8) & ((1U << bits) - 1);
}

struct BmpHeader {
  explicit BmpHeader(std::string_view file) : pixels_at(number_at(file, 10, 4)) {
    const size_t length = number_at(file, 14, 4);
    const bool is_core = length == 12;
    require(is_core || (length >= 40 && length <= 124), kUnreadableBmp,
            "the header must have 12 bytes, or from 40 to 124, but has ", length);
    const auto field = [&](size_t core_at, size_t at) {
      return static_cast<int32_t>(is_core ? number_at(file, core_at, 2) : number_at(file, at, 4));
    };
    is_top_down = field(20, 22) < 0;
    size = size_of(std::abs(int64_t{field(20, 22)}), field(18, 18));
    bits = number_at(file, is_core ? 24 : 28, 2);
    compression = is_core ? 0 : number_at(file, 30, 4);
    require((compression == kNone && (bits == 24 || (std::has_single_bit(bits) && bits <= 32))) ||
                (compression == kRuns8 && bits == 8) || (compression == kRuns4 && bits == 4) ||
                (compression == kMasks && (bits == 16 || bits == 32)),
            kUnreadableBmp, "the combination of ", bits, " bits a pixel and compression ",
            compression, " is not implemented");
    if (compression == kMasks) {
      for (size_t channel = 0; channel < (length >= 56 ? 4 : 3); ++channel) {
        masks[channel] = number_at(file, 54 + 4 * channel, 4);
      }
    } else {
      masks = bits == 16 ? Masks{0x7c00, 0x3e0, 0x1f} : Masks{0xff0000, 0xff00, 0xff};
    }
    const uint32_t listed = is_core ? 0 : number_at(file, 46, 4);
    const size_t colours = bits > 8 ? 0 : std::min(listed > 0 ? listed : UINT32_MAX, 1U << bits);
    const size_t entry = is_core ? 3 : 4;
    // Some writers leave the palette out of the pixels' offset.
    pixels_at += pixels_at == 14 + length ? colours * entry : 0;
    for (size_t i = 0; i < colours && 14 + length + i * entry < pixels_at; ++i) {
      palette[i] = number_at(file, 14 + length + i * entry, 3);
    }
  }

  using Masks = std::array<uint32_t, 4>;

  size_t pixels_at;
  cv::Size size;
  bool is_top_down;
  uint32_t bits;
  uint32_t compression;
  Masks masks{};  ///< Of red, green, blue and alpha, in a pixel or in an entry of the palette.
  std::array<uint32_t, 256> palette{};
};

/// A run is a count and a byte to repeat. After a count of 0, that byte is a command, or else the
/// count of indices that follow as they are. Pixels that are passed over keep the index 0.
void expand_runs(std::string_view file, const BmpHeader& header, cv::Mat& indices) {
  enum Command : uint8_t { kEndOfRow, kEndOfPicture, kMove };
  Pacer pacer;
  for_each_band(indices.size(), [&](cv::Range rows) { indices.rowRange(rows) = 0; });
  size_t at = header.pixels_at;
  const auto next = [&] { return static_cast<uint8_t>(number_at(file, at++, 1)); };
  for (cv::Point2l place; place.y < indices.rows;) {
    const uint8_t count = next();
    const uint8_t value = next();
    pacer.stop_if_cancelled_before(count + value + 1);
    if (count > 0 || value > kMove) {
      const size_t length = count > 0 ? count : value;
      const size_t bytes = count > 0 ? 0 : (length * header.bits + 15) / 16 * 2;
      require(at + bytes <= file.size(), kUnreadableBmp, "the file is truncated");
      for (size_t i = 0; i < length && place.x < indices.cols; ++i) {
        indices.ptr(place.y)[place.x++] = count > 0
                                              ? index_at(&value, i % (8 / header.bits), header.bits)
                                              : index_at(bytes_of(file) + at, i, header.bits);
      }
      at += bytes;
    } else if (value == kMove) {
      place.x += next();
      place.y += next();
    } else {
      place = {0, value == kEndOfRow ? place.y + 1 : indices.rows};
    }
  }
}

/// `bits` are those of each pixel of `row`.
void row_to_rgba(const BmpHeader& header, const uint8_t* row, uint32_t bits, uint8_t* rgba) {
  for (size_t x = 0; x < static_cast<size_t>(header.size.width); ++x) {
    uint32_t pixel = bits <= 8 ? header.palette[index_at(row, x, bits)] : 0;
    for (size_t byte = 0; bits > 8 && byte < bits / 8; ++byte) {
      pixel |= uint32_t{row[x * bits / 8 + byte]} << 8 * byte;
    }
    for (const uint32_t mask : header.masks) {
      *rgba++ = mask == 0 ? UINT8_MAX : uint64_t{pixel & mask} * UINT8_MAX / mask;
    }
  }
}

}  // namespace

void decode_bmp(Call call, std::string_view file) {
  constexpr uint32_t kUpsideDown = 4;
  const BmpHeader header(file);
  const auto [width, height] = header.size;
  const bool has_runs = header.compression == kRuns8 || header.compression == kRuns4;
  const size_t row_bytes = (size_t{header.bits} * width + 7) / 8;
  const size_t stride = (row_bytes + 3) / 4 * 4;
  require(has_runs || header.pixels_at + stride * (height - 1) + row_bytes <= file.size(),
          kUnreadableBmp, "the file is truncated");
  Canvas canvas(call, height, width, header.is_top_down ? 1 : kUpsideDown);
  if (has_runs) {
    Scratch indices(header.size, CV_8U);
    expand_runs(file, header, indices.mat);
    canvas.fill(4, [&](int y, uint8_t* rgba) { row_to_rgba(header, indices.mat.ptr(y), 8, rgba); });
  } else {
    canvas.fill(4, [&](int y, uint8_t* rgba) {
      row_to_rgba(header, bytes_of(file) + header.pixels_at + y * stride, header.bits, rgba);
    });
  }
}

}  // namespace hexrun::vision
