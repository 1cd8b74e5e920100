#include "serve/http.hpp"

#include <microhttpd.h>
#include <netdb.h>
#include <zlib.h>

#include "text/parsing.hpp"

namespace hexrun::serve {
namespace {

constexpr unsigned kIdleSeconds = 60;
constexpr unsigned kMostConnections = 4096;

/// Half of it takes each read. The default would cut a picture's tensor into forty.
constexpr size_t kBytesOfConnection = 256 << 10;

std::string system_reason() { return std::generic_category().message(errno); }

int listen_on(const Options& options) {
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int failure =
      getaddrinfo(options.host.c_str(), text(options.port).c_str(), &wanted, &found);
  usage_if(failure != 0, gai_strerror(failure));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> address(found, freeaddrinfo);
  const int listener = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  const int yes = 1;
  if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0 ||
      bind(listener, address->ai_addr, address->ai_addrlen) != 0 ||
      listen(listener, SOMAXCONN) != 0) {
    const std::string reason = system_reason();
    close(listener);
    fail(HXR_ERROR_USAGE, reason);
  }
  return listener;
}

std::string url_of(int listener) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size);
  getnameinfo(reinterpret_cast<sockaddr*>(&address), size, host.data(), host.size(), port.data(),
              port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  const bool needs_brackets = address.ss_family == AF_INET6;
  return text("http://", needs_brackets ? text("[", host.data(), "]") : host.data(), ":",
              port.data());
}

/// Of gzip or zlib data. It stops soon after `limit` bytes. Nothing if the data are damaged.
std::optional<std::string> inflated(std::string& packed, size_t limit) {
  constexpr int kEitherHeader = 32;
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(packed.data()),
                  .avail_in = static_cast<uInt>(packed.size())};
  int state = inflateInit2(&stream, MAX_WBITS + kEitherHeader);
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, inflateEnd);
  std::string whole;
  std::array<char, 1 << 16> piece{};
  while (state == Z_OK && whole.size() <= limit) {
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = piece.size();
    state = inflate(&stream, Z_NO_FLUSH);
    whole.append(piece.data(), piece.size() - stream.avail_out);
  }
  return state == Z_OK || state == Z_STREAM_END ? std::optional(std::move(whole)) : std::nullopt;
}

}  // namespace

Response error_response(unsigned status, std::string_view message) {
  return {status, dump_line({{"error", message}})};
}

/// One request, from its headers until its response is sent. Each connection has a thread.
class HttpServer::Exchange {
 public:
  /// Is called with the headers, with each piece of the body, and once more at its end.
  static MHD_Result advance(void* server, MHD_Connection* connection, const char* path,
                            const char* method, const char* /*version*/, const char* piece,
                            size_t* size, void** state) noexcept {
    try {
      if (*state == nullptr) {
        auto* made = new Exchange(*static_cast<HttpServer*>(server), connection, {method, path});
        *state = made;
        return made->begin();
      }
      auto& exchange = *static_cast<Exchange*>(*state);
      return *size > 0 ? exchange.receive({piece, std::exchange(*size, 0)}) : exchange.respond();
    } catch (const std::exception&) {
      return MHD_NO;  // There is no memory even for an error's body, so the connection closes.
    }
  }

  static void end(void* /*server*/, MHD_Connection* /*connection*/, void** state,
                  MHD_RequestTerminationCode /*cause*/) {
    delete static_cast<Exchange*>(*state);
  }

  ~Exchange() {
    const std::lock_guard lock(server_.mutex_);
    server_.in_flight_ -= is_late_ ? 0 : 1;
    server_.has_ended_.notify_all();
  }

 private:
  Exchange(HttpServer& server, MHD_Connection* connection, Request request)
      : server_(server), connection_(connection), request_(std::move(request)) {
    const std::lock_guard lock(server_.mutex_);
    is_late_ = server_.is_stopping_;
    server_.in_flight_ += is_late_ ? 0 : 1;
  }

  std::optional<std::string> header(const char* name) const {
    const char* value = MHD_lookup_connection_value(connection_, MHD_HEADER_KIND, name);
    return value != nullptr ? std::optional(value) : std::nullopt;
  }

  void check_size(size_t bytes) {
    if (!response_ && bytes > server_.body_limit_) {
      request_.body = {};
      response_ = error_response(
          413, text("the body is over ", server_.body_limit_, " bytes; see --max-body-mb"));
    }
  }

  MHD_Result begin() {
    const size_t length = std::strtoull(header("Content-Length").value_or("").c_str(), nullptr, 10);
    check_size(length);
    if (is_late_) {
      response_ = error_response(503, "the server is stopping");
      response_->headers["Connection"] = "close";
    } else if (!response_ && request_.method == "POST") {
      place_ = server_.queue_.try_to_enter();
      if (place_) {
        request_.body.reserve(length);
      } else {
        response_ = error_response(429, "the queue is full; try again, or see --queue");
        response_->headers["Retry-After"] = "1";
      }
    }
    // A client that is sending cannot read, so a refusal waits for the body unless it was asked
    // for.
    return response_ && header("Expect") ? respond() : MHD_YES;
  }

  MHD_Result receive(std::string_view piece) {
    check_size(request_.body.size() + piece.size());
    if (place_ && !response_) {
      request_.body += piece;
    }
    return MHD_YES;
  }

  void decompress() {
    const std::string encoding = header("Content-Encoding").value_or("identity");
    if (response_ || encoding == "identity") {
      return;
    }
    if (encoding != "gzip" && encoding != "deflate") {
      response_ = error_response(415, text("the encoding '", encoding, "' is not gzip or deflate"));
    } else if (auto whole = inflated(request_.body, server_.body_limit_)) {
      request_.body = std::move(*whole);
      check_size(request_.body.size());
    } else {
      response_ = error_response(400, text("the body is not whole ", encoding, " data"));
    }
  }

  MHD_Result respond() {
    decompress();
    if (!response_) {
      request_.json_length = header(kJsonLengthHeader);
      MHD_set_connection_option(connection_, MHD_CONNECTION_OPTION_TIMEOUT, 0U);  // It is not idle.
      response_ = server_.service_.answer(request_);
      MHD_set_connection_option(connection_, MHD_CONNECTION_OPTION_TIMEOUT, kIdleSeconds);
    }
    server_.service_.record(request_, response_->status);
    const std::unique_ptr<MHD_Response, void (*)(MHD_Response*)> sent(
        MHD_create_response_from_buffer(response_->body.size(), response_->body.data(),
                                        MHD_RESPMEM_PERSISTENT),
        MHD_destroy_response);
    if (!sent) {
      return MHD_NO;
    }
    for (const auto& [name, value] : response_->headers) {
      MHD_add_response_header(sent.get(), name.c_str(), value.c_str());
    }
    return MHD_queue_response(connection_, response_->status, sent.get());
  }

  HttpServer& server_;
  MHD_Connection* connection_;
  Request request_;
  bool is_late_ = false;
  Queue::Claim place_{nullptr, nullptr};
  std::optional<Response> response_;
};

HttpServer::HttpServer(const Options& options, Queue& queue, Service& service)
    : body_limit_(options.body_megabytes * 1'000'000), queue_(queue), service_(service) {
  const int listener = in_context([&] { return listen_on(options); }, "cannot listen on '",
                                  options.host, "', port ", options.port);
  url_ = url_of(listener);
  // clang-format off
  daemon_ = MHD_start_daemon(
      MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC,
      0, nullptr, nullptr, &Exchange::advance, this,
      MHD_OPTION_LISTEN_SOCKET, listener,
      MHD_OPTION_NOTIFY_COMPLETED, &Exchange::end, this,
      MHD_OPTION_CONNECTION_LIMIT, kMostConnections,
      MHD_OPTION_CONNECTION_MEMORY_LIMIT, kBytesOfConnection,
      MHD_OPTION_CONNECTION_TIMEOUT, kIdleSeconds,
      MHD_OPTION_END);
  // clang-format on
  usage_if(daemon_ == nullptr, "cannot start the server: ", system_reason());
}

HttpServer::~HttpServer() {
  const int listener = MHD_quiesce_daemon(daemon_);
  shutdown(listener, SHUT_RDWR);  // It may be closed only once the daemon has stopped.
  {
    std::unique_lock lock(mutex_);
    is_stopping_ = true;
    has_ended_.wait(lock, [&] { return in_flight_ == 0; });
  }
  MHD_stop_daemon(daemon_);
  close(listener);
}

}  // namespace hexrun::serve
