#include "serve/connection.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <boost/asio/post.hpp>
#include <boost/beast/http/status.hpp>

#include "serve/content_coding.hpp"

namespace hexrun::serve {
namespace {

constexpr std::chrono::seconds kIdleTime{60};
constexpr std::chrono::seconds kLingerTime{2};

std::string date_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> date{};
  std::strftime(date.data(), date.size(), "%a, %d %b %Y %T GMT", gmtime_r(&now, &parts));
  return date.data();
}

std::string head_of(const Response& response, bool keeps_alive) {
  namespace http = boost::beast::http;
  const std::string reason(http::obsolete_reason(http::int_to_status(response.status)));
  std::string head = text("HTTP/1.1 ", response.status, " ", reason, "\r\nDate: ", date_now(),
                          "\r\nConnection: ", keeps_alive ? "keep-alive" : "close",
                          "\r\nContent-Length: ", response.body.size(), "\r\n");
  for (const auto& [name, value] : response.headers) {
    head += text(name, ": ", value, "\r\n");
  }
  return head + "\r\n";
}

/// Binary tensors then lie aligned, and need no copy. A length costs a client nothing to claim, so
/// only the start of a long body is reserved.
void reserve_body(Request& request, size_t length) {
  constexpr size_t kMostReserved = 1 << 20;
  const size_t json_length = std::strtoull(request.json_length.value_or("").c_str(), nullptr, 10);
  request.body.reserve(std::min(length, kMostReserved), json_length);
}

bool must_wait() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

/// One request, from its first byte to its response's last.
struct Connection::Exchange {
  explicit Exchange(Connection& owner)
      : request(owner.server_.budget),
        parser(request, {[&](const Framing& given) { owner.admit(given); },
                         [&](std::string_view piece) { owner.keep(piece); }}) {}

  Request request;
  RequestParser parser;
  std::optional<Framing> framing;  ///< It is set once the headers are whole.
  bool is_garbled = false;         ///< Whether it is unknown where the next request starts.
  bool is_in_flight = false;
  bool is_with_workers = false;
  Queue::Slot slot{nullptr, nullptr};

  std::optional<Response> response;
  Clock::duration taken{};
  bool keeps_alive = false;
  std::string head;
  std::array<std::string_view, 2> unsent;
};

void Connection::open(ServerState& server, boost::asio::posix::stream_descriptor socket) {
  const auto connection = std::make_shared<Connection>(server, std::move(socket));
  server.connections.insert(connection);
  connection->attempt(&Connection::await_request);
}

Connection::Connection(ServerState& server, boost::asio::posix::stream_descriptor socket)
    : server_(server), socket_(std::move(socket)), timer_(server.loop) {}

Connection::~Connection() = default;

std::optional<Clock::time_point> Connection::unused_since() const {
  return exchange_ && exchange_->framing ? std::nullopt : std::optional(idle_since_);
}

Request& Connection::request() { return exchange_->request; }

void Connection::attempt(Step step) noexcept {
  try {
    (this->*step)();
  } catch (const std::exception&) {
    close();  // There is no memory even for an error's body.
  }
}

void Connection::enter(Phase phase, std::optional<Clock::duration> allowed) {
  phase_ = phase;
  timer_.expires_at(allowed ? Clock::now() + *allowed : Clock::time_point::max());
  if (allowed) {
    timer_.async_wait([self = shared_from_this()](boost::system::error_code cancelled) {
      if (!cancelled && self->timer_.expiry() <= Clock::now()) {
        self->attempt(&Connection::expire);
      }
    });
  }
}

/// A wait that had already ended cannot be cancelled, so each step may be called without need.
void Connection::await(Readiness readiness) {
  socket_.cancel();
  socket_.async_wait(readiness, [self = shared_from_this()](boost::system::error_code error) {
    if (error != boost::asio::error::operation_aborted) {
      self->attempt(error ? &Connection::close : &Connection::advance);
    }
  });
}

void Connection::advance() {
  if (phase_ == Phase::kIdle || phase_ == Phase::kReceiving) {
    receive();
  } else if (phase_ == Phase::kWorking) {
    watch_client();
  } else if (phase_ == Phase::kSending) {
    send();
  } else if (phase_ == Phase::kLingering) {
    linger();
  }
}

void Connection::expire() {
  if (phase_ != Phase::kReceiving) {
    close();
    return;
  }
  if (!exchange_->response) {
    const auto allowed = floor<std::chrono::milliseconds>(server_.transfer_time).count();
    exchange_->response = error_response(
        408, text("the request did not arrive within ", allowed, " ms; see --upload-timeout"));
  }
  respond();
}

void Connection::await_request() {
  enter(Phase::kIdle, kIdleTime);
  idle_since_ = Clock::now();
  if (unparsed_.size() == 0) {
    await(Readiness::wait_read);
    return;
  }
  boost::asio::post(server_.loop,
                    [self = shared_from_this()] { self->attempt(&Connection::advance); });
}

/// Returns an empty view if no bytes have come, and nothing if no more ever will.
std::optional<std::string_view> Connection::read() {
  const ssize_t count =
      recv(socket_.native_handle(), server_.received.data(), server_.received.size(), 0);
  if (count == 0 || (count < 0 && !must_wait())) {
    return std::nullopt;
  }
  return std::string_view(server_.received.data(), std::max<ssize_t>(count, 0));
}

void Connection::receive() {
  const bool is_pipelined = phase_ == Phase::kIdle && unparsed_.size() > 0;
  const std::optional<std::string_view> bytes = is_pipelined ? std::string_view() : read();
  if (!bytes) {
    close();
    return;
  }
  try {
    parse(*bytes);
  } catch (const HttpError&) {
    exchange_->is_garbled = true;
    refuse();
    respond();
    return;
  }
  if (exchange_ && exchange_->parser.is_done()) {
    dispatch();
  } else if (exchange_ && exchange_->response && exchange_->framing->expects_continue) {
    respond();  // Other clients cannot read while they send, so their refusals wait for the body.
  } else {
    await(Readiness::wait_read);
  }
}

void Connection::parse(std::string_view bytes) {
  if (unparsed_.size() > 0) {
    unparsed_.append(bytes);
    bytes = unparsed_.view();
  }
  if (!exchange_) {  // Empty lines may come before a request (RFC 9112, section 2.2).
    bytes.remove_prefix(std::min(bytes.find_first_not_of("\r\n"), bytes.size()));
  }
  if (!exchange_ && !bytes.empty()) {
    exchange_ = std::make_unique<Exchange>(*this);
    enter(Phase::kReceiving, server_.transfer_time);
  }
  Buffer rest(&memory_);
  rest.append(bytes.substr(exchange_ ? exchange_->parser.feed(bytes) : 0));
  unparsed_ = std::move(rest);
}

void Connection::admit(const Framing& framing) {
  Exchange& exchange = *exchange_;
  exchange.framing = framing;
  exchange.is_in_flight = !server_.is_stopping;
  server_.in_flight += exchange.is_in_flight ? 1 : 0;
  try {
    if (server_.is_stopping) {
      throw HttpError(503, "the server is stopping");
    }
    check_body_size(framing.length.value_or(0), server_.body_limit);
    if (server_.service.is_work(exchange.request)) {
      check_content_encoding(exchange.request.content_encoding);
      exchange.request.memory.check_room_to_wait(framing.length.value_or(0));
      reserve_body(exchange.request, framing.length.value_or(0));
      exchange.slot = server_.queue.try_to_enter();
      if (!exchange.slot) {
        throw HttpError(429, "the queue is full; try again, or see --queue");
      }
    }
  } catch (const std::exception&) {
    refuse();
    return;
  }
  constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";
  if (framing.expects_continue && ::send(socket_.native_handle(), kContinue.data(),
                                         kContinue.size(), MSG_NOSIGNAL) != std::ssize(kContinue)) {
    throw std::runtime_error("the client reads nothing");
  }
}

void Connection::keep(std::string_view piece) {
  if (!exchange_->slot) {
    return;
  }
  try {
    check_body_size(request().body.size() + piece.size(), server_.body_limit);
    request().memory.check_room_to_wait(piece.size());
    request().body.append(piece);
  } catch (const std::exception&) {
    exchange_->framing->expects_continue = false;  // The client has been told to continue.
    refuse();
  }
}

/// Refuses the request with the exception that is being handled. The rest of the body is read and
/// dropped.
void Connection::refuse() {
  request().body = Buffer();
  exchange_->slot.reset();
  exchange_->response = failure_response();
}

void Connection::dispatch() {
  if (exchange_->slot) {
    server_.queue.push(*this);
    exchange_->is_with_workers = true;
    enter(Phase::kWorking, std::nullopt);
    await(Readiness::wait_read);
    return;
  }
  try {
    if (!exchange_->response) {
      exchange_->response = server_.service.answer(request());
    }
  } catch (const std::exception&) {
    refuse();
  }
  respond();
}

// A client that has closed its socket, and one that has only shut down its sending and still
// listens, both send a FIN. Only the first answers further data with a reset. So we send one byte
// of urgent data, which a listener's system keeps out of the stream that it reads.
void Connection::watch_client() {
  pollfd state{socket_.native_handle(), POLLIN | POLLPRI | POLLRDHUP, 0};
  poll(&state, 1, 0);
  if ((state.revents & (POLLERR | POLLHUP)) != 0) {
    close();
    return;
  }
  if ((state.revents & POLLRDHUP) != 0 && !std::exchange(has_probed_, true)) {
    ::send(state.fd, "\n", 1, MSG_OOB | MSG_NOSIGNAL);
  }
  if ((state.revents & POLLPRI) == 0) {  // A client's own urgent data would end each wait at once.
    await(state.revents == 0 ? Readiness::wait_read : Readiness::wait_error);
  }
}

void Connection::deliver(Response response) {
  exchange_->response = std::move(response);
  retry_on_bad_alloc([this] {
    boost::asio::post(server_.loop,
                      [this] { shared_from_this()->attempt(&Connection::take_response); });
  });
}

void Connection::take_response() {
  exchange_->is_with_workers = false;
  if (phase_ == Phase::kClosed) {
    close();
  } else {
    respond();
  }
}

void Connection::respond() {
  Exchange& exchange = *exchange_;
  request().body = Buffer();
  exchange.taken = Clock::now() - request().arrival;
  exchange.keeps_alive = exchange.parser.is_done() && !exchange.is_garbled &&
                         exchange.framing->keeps_alive && !server_.is_stopping;
  exchange.head = head_of(*exchange.response, exchange.keeps_alive);
  exchange.unsent = {exchange.head,
                     request().method == "HEAD" ? "" : exchange.response->body.view()};
  phase_ = Phase::kSending;
  send();
  if (phase_ == Phase::kSending) {
    enter(Phase::kSending, server_.transfer_time);
  }
}

void Connection::send() {
  auto& [head, body] = exchange_->unsent;
  std::array<iovec, 2> parts{{{const_cast<char*>(head.data()), head.size()},
                              {const_cast<char*>(body.data()), body.size()}}};
  const msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  const ssize_t count = sendmsg(socket_.native_handle(), &message, MSG_NOSIGNAL);
  if (count < 0 && !must_wait()) {
    close();
    return;
  }
  const size_t sent = std::max<ssize_t>(count, 0);
  body.remove_prefix(sent - std::min(sent, head.size()));
  head.remove_prefix(std::min(sent, head.size()));
  if (!head.empty() || !body.empty()) {
    await(Readiness::wait_write);
    return;
  }
  const bool keeps_alive = exchange_->keeps_alive;
  end_exchange(true);
  if (keeps_alive) {
    await_request();
    return;
  }
  shutdown(socket_.native_handle(), SHUT_WR);
  enter(Phase::kLingering, kLingerTime);
  linger();
}

/// To close with bytes unread would reset the connection, and the client could lose the response.
void Connection::linger() {
  if (read()) {
    await(Readiness::wait_read);
  } else {
    close();
  }
}

void Connection::end_exchange(bool was_answered) noexcept {
  const std::unique_ptr<Exchange> ended = std::move(exchange_);
  server_.in_flight -= ended->is_in_flight ? 1 : 0;
  if (server_.is_stopping && server_.in_flight == 0) {
    server_.loop.stop();
  }
  try {
    server_.service.record(ended->request, was_answered ? ended->response->status : kClientLeft,
                           ended->taken);
  } catch (const std::bad_alloc&) {
    return;  // A count is not worth the server.
  }
}

void Connection::close() noexcept {
  const std::shared_ptr<Connection> self = shared_from_this();
  enter(Phase::kClosed, std::nullopt);
  boost::system::error_code ignored;
  socket_.close(ignored);
  if (exchange_ && exchange_->is_with_workers && !server_.queue.withdraw(*this)) {
    request().is_abandoned = true;
    return;  // The worker still uses the request, and `take_response` comes back here.
  }
  if (exchange_) {
    end_exchange(false);
  }
  server_.connections.erase(self);
}

}  // namespace hexrun::serve
