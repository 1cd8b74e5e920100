#include "serve/content_coding.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <memory>
#include <ranges>

#include "lib/text/parsing.hpp"

namespace hexrun::serve {
namespace {

constexpr size_t kMostCodings = 4;

/// Lists the codings in the order in which the client applied them, and in lower case.
std::vector<std::string> codings_of(std::string_view list) {
  std::vector<std::string> codings;
  for (const std::string_view given : split(list, ',')) {
    std::string name(trim(given));
    std::ranges::transform(name, name.begin(), [](uint8_t letter) { return std::tolower(letter); });
    if (name == "gzip" || name == "x-gzip" || name == "deflate") {
      codings.push_back(name);
    } else if (name != "identity" && !name.empty()) {
      throw HttpError(415, "the encoding '", trim(given), "' is not gzip or deflate");
    }
  }
  if (codings.size() > kMostCodings) {
    throw HttpError(415, "the body is compressed more than ", kMostCodings, " times");
  }
  return codings;
}

/// gzip data are a series of members (RFC 1952, section 2.2), and zlib's are one stream. Their
/// first bytes tell them apart, whichever name the client gave.
Buffer inflated(Request& request, const std::string& coding, size_t limit) {
  constexpr int kEitherHeader = 32;
  constexpr std::string_view kGzipMagic = "\x1f\x8b";
  const std::string_view packed = request.body.view();
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(packed.data()),
                  .avail_in = static_cast<uInt>(packed.size())};
  int state = inflateInit2(&stream, MAX_WBITS + kEitherHeader);
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, inflateEnd);
  Buffer whole(&request.memory);
  std::array<char, 1 << 16> piece{};
  while (state == Z_OK) {
    request.check_wanted();
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = piece.size();
    state = inflate(&stream, Z_NO_FLUSH);
    const size_t made = piece.size() - stream.avail_out;
    check_body_size(whole.size() + made, limit);
    whole.append({piece.data(), made});
    if (state == Z_STREAM_END && packed.starts_with(kGzipMagic) &&
        packed.substr(packed.size() - stream.avail_in).starts_with(kGzipMagic)) {
      state = inflateReset(&stream);
    }
  }
  if (state == Z_MEM_ERROR) {
    throw std::bad_alloc();
  }
  if (state != Z_STREAM_END) {
    throw HttpError(400, "the body is not whole ", coding,
                    " data: ", stream.msg != nullptr ? stream.msg : "the stream ends too soon");
  }
  if (stream.avail_in > 0) {
    throw HttpError(400, "the body has ", stream.avail_in, " bytes after its ", coding, " data");
  }
  return whole;
}

}  // namespace

void check_content_encoding(std::string_view list) { codings_of(list); }

void decode_content(Request& request, size_t limit) {
  const std::vector<std::string> codings = codings_of(request.content_encoding);
  for (const std::string& coding : std::views::reverse(codings)) {
    request.body = inflated(request, coding, limit);
  }
}

}  // namespace hexrun::serve
