// WebP, by libwebp. Of an animation, the first frame is read.
#include <webp/decode.h>
#include <webp/demux.h>

#include "formats/formats.hpp"

namespace hexrun::vision {
namespace {

constexpr const char* kDamaged = "the WebP is damaged or truncated";

uint32_t webp_orientation(const WebPDemuxer* container) {
  WebPChunkIterator found{};
  if (WebPDemuxGetChunk(container, "EXIF", 1, &found) == 0) {
    return 1;
  }
  return exif_orientation({reinterpret_cast<const char*>(found.chunk.bytes), found.chunk.size});
}

/// libwebp returns when it runs out of bytes, so it is shown a few more each time.
void decode_frame(const WebPData& frame, const cv::Mat& rgba) {
  constexpr size_t kSlice = 1 << 16;
  const std::unique_ptr<WebPIDecoder, void (*)(WebPIDecoder*)> decoder(
      WebPINewRGB(MODE_RGBA, rgba.data, rgba.dataend - rgba.data, static_cast<int>(rgba.step)),
      WebPIDelete);
  VP8StatusCode status = decoder ? VP8_STATUS_SUSPENDED : VP8_STATUS_OUT_OF_MEMORY;
  for (size_t shown = 0; status == VP8_STATUS_SUSPENDED && shown < frame.size;) {
    sdk::stop_if_cancelled();
    shown = std::min(shown + kSlice, frame.size);
    status = WebPIUpdate(decoder.get(), frame.bytes, shown);
  }
  if (status == VP8_STATUS_OUT_OF_MEMORY) {
    throw std::bad_alloc();
  }
  require(status == VP8_STATUS_OK, kDamaged);
}

}  // namespace

void decode_webp(Call call, std::string_view file) {
  const WebPData data{bytes_of(file), file.size()};
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> container(WebPDemux(&data),
                                                                       WebPDemuxDelete);
  WebPIterator frame{};
  require(container && WebPDemuxGetFrame(container.get(), 1, &frame) != 0, kDamaged);
  const cv::Size size = size_of(WebPDemuxGetI(container.get(), WEBP_FF_CANVAS_HEIGHT),
                                WebPDemuxGetI(container.get(), WEBP_FF_CANVAS_WIDTH));
  require(size.area() <= kMostPixelsInOneStep, "the WebP has ", size.area(),
          " pixels, but the limit is ", kMostPixelsInOneStep);
  const cv::Rect place(frame.x_offset, frame.y_offset, frame.width, frame.height);
  require(!place.empty() && (place & cv::Rect({}, size)) == place, kDamaged);

  Canvas canvas(call, size.height, size.width, webp_orientation(container.get()));
  Scratch rgba(size, CV_8UC4);
  // libwebp keeps a lossless picture, or a lossy one's transparency, whole.
  const Reservation own_copy(size_t{4} * place.area());
  if (place.size() != size) {
    rgba.mat = cv::Scalar::all(0);
  }
  decode_frame(frame.fragment, rgba.mat(place));
  canvas.put(rgba.mat, 0);
}

}  // namespace hexrun::vision
