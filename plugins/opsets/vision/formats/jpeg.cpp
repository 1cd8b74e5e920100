// JPEG, by libjpeg-turbo with the defaults that Pillow and OpenCV use.
#include <cstdio>  // jpeglib.h needs it first.
#include <cstring>

// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "formats/formats.hpp"

namespace hexrun::vision {
namespace {

constexpr const char* kUnreadableJpeg = "cannot read the JPEG: ";

/// Each scan costs a pass over the picture, however few its bytes. Encoders write about ten.
constexpr int kMostScans = 500;

/// In bytes, between two parts of the coded pixels.
constexpr size_t kMostPadding = 32;

/// Half of the smallest sector.
constexpr std::array<char, 256> kHole{};

/// What libjpeg has warned of, where only the whole file can show whether pixels were lost.
struct Doubts {
  bool ends_early = false;
  std::string_view spare;  ///< What lies between the last pixel and the marker of the end.
};

[[noreturn]] void refuse_jpeg(j_common_ptr decoder) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  decoder->err->format_message(decoder, message.data());
  fail(decoder->err->msg_code == JERR_OUT_OF_MEMORY ? HXR_ERROR_MEMORY : HXR_ERROR_INVALID,
       kUnreadableJpeg, message.data());
}

/// libjpeg only warns when it makes up pixels. Its other warnings are of odd headers, which many
/// phones write.
void weigh_message(j_common_ptr decoder, int /*level*/) {
  Doubts& doubts = *static_cast<Doubts*>(decoder->client_data);
  switch (decoder->err->msg_code) {
    case JWRN_ARITH_BAD_CODE:
    case JWRN_BOGUS_PROGRESSION:
    case JWRN_HIT_MARKER:
    case JWRN_HUFF_BAD_CODE:
    case JWRN_MUST_RESYNC:
      refuse_jpeg(decoder);
    case JWRN_JPEG_EOF:
      doubts.ends_early = true;
      break;
    case JWRN_EXTRANEOUS_DATA:
      if (reinterpret_cast<j_decompress_ptr>(decoder)->input_scan_number > 0) {
        // Cameras leave any number of bytes before the end. Elsewhere, many mean a loss of step.
        const int* count_and_marker = decoder->err->msg_parm.i;
        const size_t count = count_and_marker[0];
        if (count_and_marker[1] == JPEG_EOI) {
          const auto* end = reinterpret_cast<j_decompress_ptr>(decoder)->src->next_input_byte;
          doubts.spare = doubts.ends_early
                             ? ""
                             : std::string_view(reinterpret_cast<const char*>(end) - count, count);
        } else if (count > kMostPadding) {
          refuse_jpeg(decoder);
        }
      }
      break;
    default:
      break;
  }
}

/// A file of several scans is read whole before its first row comes.
void watch_scans(j_common_ptr decoder) {
  const auto& state = *reinterpret_cast<j_decompress_ptr>(decoder);
  require(state.input_scan_number <= kMostScans, kUnreadableJpeg, "the file has more than ",
          kMostScans, " scans, which is the limit");
  if (state.output_scanline == 0) {
    sdk::stop_if_cancelled();
  }
}

uint32_t jpeg_orientation(const jpeg_decompress_struct& decoder) {
  for (jpeg_saved_marker_ptr mark = decoder.marker_list; mark != nullptr; mark = mark->next) {
    const std::string_view data(reinterpret_cast<const char*>(mark->data), mark->data_length);
    if (data.starts_with(kExifPrefix)) {
      return exif_orientation(data);
    }
  }
  return 1;
}

size_t coefficient_bytes(const jpeg_decompress_struct& decoder) {
  size_t bytes = 0;
  for (const jpeg_component_info& plane : std::span(decoder.comp_info, decoder.num_components)) {
    bytes += sizeof(JBLOCK) * plane.width_in_blocks * plane.height_in_blocks;
  }
  return bytes;
}

/// The inks are stored inverted, as Adobe's programs write them. No colour profile is applied.
void inks_to_rgb(std::span<const cv::Vec4b> inks, uint8_t* rgb) {
  for (const cv::Vec4b& pixel : inks) {
    for (int colour = 0; colour < 3; ++colour) {
      *rgb++ = scaled_level(pixel[colour], pixel[3]);
    }
  }
}

/// Tables that were fitted to a flat picture code it as zeros. In the usual ones, zeros are blocks
/// whose coefficients are all -1, which no picture has.
bool may_code_as_zeros(const jpeg_decompress_struct& decoder) {
  constexpr uint8_t kEndOfBlock = 0;
  if (decoder.progressive_mode != 0 || decoder.arith_code != 0) {
    return true;
  }
  return decoder.ac_huff_tbl_ptrs[decoder.cur_comp_info[0]->ac_tbl_no]->huffval[0] == kEndOfBlock;
}

/// Returns the coded bytes that are left before the next marker.
std::string_view bytes_left(const jpeg_decompress_struct& decoder, std::string_view rest) {
  const auto is_marker = [](char first, char second) { return first == '\xff' && second != 0; };
  return decoder.unread_marker != 0
             ? ""
             : std::string_view(rest.begin(), std::ranges::adjacent_find(rest, is_marker));
}

/// A broken download or a lost sector leaves zeros, which are valid codes. Where a picture could
/// have them, the sign of a loss is that it is full long before its data end.
bool has_hole(const jpeg_decompress_struct& decoder, std::string_view coded,
              std::string_view spare) {
  const std::string_view hole(kHole.data(), kHole.size());
  if (may_code_as_zeros(decoder)) {
    if (spare.size() <= kMostPadding) {
      return false;
    }
    if (spare.find_first_not_of('\0') == spare.npos) {
      return coded.ends_with(hole);  // Otherwise they are padding.
    }
  }
  return memmem(coded.data(), coded.size(), hole.data(), hole.size()) != nullptr;
}

/// Whether a progressive file lacks the coarsest detail, or the last bits of any coefficient.
bool lacks_scans(const jpeg_decompress_struct& decoder) {
  if (decoder.progressive_mode == 0) {
    return false;
  }
  const std::span planes(decoder.coef_bits, decoder.num_components);
  return planes[0][1] < 0 ||
         std::ranges::any_of(planes, [](const auto& bits) { return std::ranges::max(bits) > 0; });
}

}  // namespace

void decode_jpeg(Call call, std::string_view file) {
  jpeg_error_mgr errors{};
  jpeg_progress_mgr progress{.progress_monitor = watch_scans};
  Doubts doubts;
  jpeg_decompress_struct decoder{.err = jpeg_std_error(&errors), .client_data = &doubts};
  errors.error_exit = refuse_jpeg;
  errors.emit_message = weigh_message;
  const std::unique_ptr<jpeg_decompress_struct, void (*)(j_decompress_ptr)> owner(
      &decoder, jpeg_destroy_decompress);
  jpeg_create_decompress(&decoder);
  decoder.progress = &progress;
  jpeg_mem_src(&decoder, bytes_of(file), file.size());
  jpeg_save_markers(&decoder, JPEG_APP0 + 1, UINT16_MAX);
  jpeg_read_header(&decoder, TRUE);
  const auto position = [&] {
    return doubts.ends_early ? file.size() : file.size() - decoder.src->bytes_in_buffer;
  };
  const size_t first_scan = position();

  Canvas canvas(call, decoder.image_height, decoder.image_width, jpeg_orientation(decoder));
  const bool has_many_scans = jpeg_has_multiple_scans(&decoder) != 0;
  const Reservation coefficients(has_many_scans ? coefficient_bytes(decoder) : 0);
  const bool has_inks = decoder.out_color_space == JCS_CMYK;
  decoder.out_color_space = has_inks ? JCS_CMYK : JCS_RGB;
  jpeg_start_decompress(&decoder);
  std::vector<cv::Vec4b> inks(has_inks ? decoder.output_width : 0);
  canvas.fill(3, [&](int /*y*/, uint8_t* rgb) {
    uint8_t* row = has_inks ? inks[0].val : rgb;
    jpeg_read_scanlines(&decoder, &row, 1);
    inks_to_rgb(inks, rgb);
  });

  // One Huffman scan that lacks only the end's marker is whole, or libjpeg would have warned.
  require(!doubts.ends_early || !(has_many_scans || decoder.arith_code != 0), kUnreadableJpeg,
          "the file is truncated");
  require(!lacks_scans(decoder), kUnreadableJpeg,
          "the last scans of the progressive file are missing");
  const std::string_view spare =
      has_many_scans ? doubts.spare : bytes_left(decoder, file.substr(position()));
  const size_t end = spare.empty() ? position() : spare.data() - file.data();
  require(!has_hole(decoder, file.substr(first_scan, end - first_scan), spare), kUnreadableJpeg,
          "a part of the file is lost, and zeros are in its place");
}

}  // namespace hexrun::vision
