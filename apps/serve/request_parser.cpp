#include "serve/request_parser.hpp"

#include <boost/beast/http/basic_parser.hpp>
#include <charconv>

namespace hexrun::serve {
namespace {

namespace http = boost::beast::http;
using boost::beast::error_code;
using boost::beast::iequals;
using Text = boost::beast::string_view;

/// The limit on the headers that the request keeps, for which no account pays.
constexpr size_t kMostKeptBytes = 8 << 10;

/// Drops the query, and decodes each %XX into its byte.
std::string path_of(std::string_view target) {
  target = target.substr(0, target.find('?'));
  std::string path;
  while (!target.empty()) {
    uint8_t byte = 0;
    const bool is_escape =
        target.size() >= 3 && target[0] == '%' &&
        std::from_chars(&target[1], target.data() + 3, byte, 16).ptr == target.data() + 3;
    path += is_escape ? static_cast<char>(byte) : target[0];
    target.remove_prefix(is_escape ? 3 : 1);
  }
  return path;
}

}  // namespace

class RequestParser::Beast : public http::basic_parser<true> {
 public:
  Beast(Request& request, Events events) : request_(request), events_(std::move(events)) {
    header_limit(kMostHeaderBytes);
    body_limit(UINT64_MAX);
  }

  size_t feed(std::string_view bytes) {
    size_t used = 0;
    error_code error;
    while (!error && used < bytes.size() && !is_done()) {
      const bool is_in_headers = !is_header_done();
      const size_t step = put(boost::asio::buffer(bytes.data() + used, bytes.size() - used), error);
      used += step;
      header_bytes_ += is_in_headers ? step : 0;
    }
    const size_t unfinished = error == http::error::need_more ? bytes.size() - used : 0;
    if (error == http::error::header_limit ||
        std::max(header_bytes_, unfinished) > kMostHeaderBytes) {
      throw HttpError(431, "the headers are over ", kMostHeaderBytes, " bytes");
    }
    if (error && error != http::error::need_more) {
      throw HttpError(400, "this is no HTTP/1.1 request: ", error.message());
    }
    return used;
  }

 private:
  void count_kept(size_t bytes) {
    kept_bytes_ += bytes;
    if (kept_bytes_ > kMostKeptBytes) {
      throw HttpError(431, "the path and the body's headers are over ", kMostKeptBytes, " bytes");
    }
  }

  void on_request_impl(http::verb /*verb*/, Text method, Text target, int version,
                       error_code& /*error*/) override {
    request_.method = std::string(method);
    request_.path = path_of({target.data(), target.size()});
    knows_continue_ = version >= 11;
    count_kept(method.size() + request_.path.size());
  }

  void on_field_impl(http::field field, Text name, Text value, error_code& /*error*/) override {
    if (is_header_done()) {
      return;  // It is a trailer.
    }
    if (field == http::field::content_encoding) {
      count_kept(value.size() + 1);
      request_.content_encoding += text(std::string(value), ",");
    } else if (field == http::field::expect) {
      expects_continue_ = knows_continue_ && iequals(value, "100-continue");
    } else if (field == http::field::transfer_encoding && !iequals(value, "chunked")) {
      throw HttpError(501, "the transfer encoding '", std::string(value), "' is not chunked");
    } else if (iequals(name, kJsonLengthHeader)) {
      count_kept(value.size());
      request_.json_length = std::string(value);
    }
  }

  void on_header_impl(error_code& /*error*/) override {
    request_.arrival = Clock::now();
    const auto length = content_length();
    events_.on_headers({length ? std::optional(*length) : std::nullopt, keep_alive(),
                        expects_continue_ && !is_done()});
  }

  size_t on_body_impl(Text piece, error_code& /*error*/) override {
    events_.on_body({piece.data(), piece.size()});
    return piece.size();
  }

  size_t on_chunk_body_impl(uint64_t /*left*/, Text piece, error_code& error) override {
    return on_body_impl(piece, error);
  }

  void on_response_impl(int /*code*/, Text /*reason*/, int /*version*/,
                        error_code& /*error*/) override {}
  void on_body_init_impl(const boost::optional<uint64_t>& /*length*/,
                         error_code& /*error*/) override {}
  void on_chunk_header_impl(uint64_t /*size*/, Text /*extensions*/,
                            error_code& /*error*/) override {}
  void on_finish_impl(error_code& /*error*/) override {}

  Request& request_;
  Events events_;
  size_t header_bytes_ = 0;
  size_t kept_bytes_ = 0;
  bool knows_continue_ = false;
  bool expects_continue_ = false;
};

RequestParser::RequestParser(Request& request, Events events)
    : beast_(std::make_unique<Beast>(request, std::move(events))) {}

RequestParser::~RequestParser() = default;

size_t RequestParser::feed(std::string_view bytes) { return beast_->feed(bytes); }

bool RequestParser::is_done() const { return beast_->is_done(); }

}  // namespace hexrun::serve
