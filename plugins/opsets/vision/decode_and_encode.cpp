// `decode` and `encode`: from the bytes of a picture's file to its pixels, and back to a PNG.
#include "formats/formats.hpp"

namespace hexrun::vision {
namespace {

struct Format {
  std::string_view start;
  void (*decode)(Call, std::string_view file);
};

constexpr std::array<Format, 7> kFormats{{{"\x89PNG", decode_png},
                                          {"\xff\xd8\xff", decode_jpeg},
                                          {"II*", decode_tiff},
                                          {"II+", decode_tiff},
                                          {{"MM\0", 3}, decode_tiff},
                                          {"RIFF", decode_webp},
                                          {"BM", decode_bmp}}};

Types infer_decode(Node /*node*/, Inputs inputs) {
  require_type(inputs[0], HXR_U8, {HXR_UNKNOWN}, "a file");
  return {picture_type()};
}

void decode(Node /*node*/, Call call) {
  const std::string_view file(static_cast<const char*>(call.input(0).data), call.input(0).bytes());
  require(!file.empty(), "the file is empty");
  const auto* format = std::ranges::find_if(
      kFormats, [&](const Format& known) { return file.starts_with(known.start); });
  require(format != kFormats.end(), "the file is not a PNG, JPEG, TIFF, WebP or BMP picture");
  format->decode(call, file);
}

Types infer_encode(Node /*node*/, Inputs inputs) {
  checked_picture(inputs[0]);
  return {{HXR_U8, {HXR_UNKNOWN}}};
}

void encode(Node /*node*/, Call call) { encode_png(call, pixels_of(call.input(0))); }

}  // namespace

Ops decode_and_encode_ops() {
  return {{.name = "decode", .flags = HXR_OP_DATA_SIZED, .infer = infer_decode, .run = decode},
          {.name = "encode", .flags = HXR_OP_DATA_SIZED, .infer = infer_encode, .run = encode}};
}

}  // namespace hexrun::vision
