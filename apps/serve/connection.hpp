// One client's connection, which the event loop takes through its requests one after another:
//
//   idle -> receiving -> working -> sending -> idle, or lingering -> closed
//
// Each phase but working has a deadline. All but `deliver` happens on the loop's thread.
#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>
#include <set>

#include "serve/queue.hpp"
#include "serve/request_parser.hpp"

namespace hexrun::serve {

class Connection;

/// What all connections share.
struct ServerState {
  const size_t body_limit;
  const Clock::duration transfer_time;  ///< For a whole request, and for a whole response.
  Budget& budget;
  Queue& queue;
  Service& service;
  boost::asio::io_context loop{1};
  std::set<std::shared_ptr<Connection>> connections;
  std::vector<char> received = std::vector<char>(256 << 10);  ///< So an idle one needs no buffer.
  size_t in_flight = 0;  ///< Requests whose headers came before the server began to stop.
  bool is_stopping = false;
};

class Connection : public Job, public std::enable_shared_from_this<Connection> {
 public:
  /// Takes over a socket that does not block. The server keeps the connection until it closes.
  static void open(ServerState& server, boost::asio::posix::stream_descriptor socket);

  Connection(ServerState& server, boost::asio::posix::stream_descriptor socket);
  ~Connection() override;

  /// Since when the connection has had no request with whole headers, or nothing if it has one.
  std::optional<Clock::time_point> unused_since() const;

  /// Closing stops the work for its request too.
  void close() noexcept;

  Request& request() override;
  void deliver(Response response) override;

 private:
  enum class Phase { kIdle, kReceiving, kWorking, kSending, kLingering, kClosed };
  struct Exchange;
  using Readiness = boost::asio::posix::stream_descriptor::wait_type;
  using Step = void (Connection::*)();

  void attempt(Step step) noexcept;
  void enter(Phase phase, std::optional<Clock::duration> allowed);
  void await(Readiness readiness);
  void advance();
  void expire();

  void await_request();
  std::optional<std::string_view> read();
  void receive();
  void parse(std::string_view bytes);
  void admit(const Framing& framing);
  void keep(std::string_view piece);
  void refuse();
  void dispatch();

  void watch_client();
  void take_response();

  void respond();
  void send();
  void linger();
  void end_exchange(bool was_answered) noexcept;

  ServerState& server_;
  boost::asio::posix::stream_descriptor socket_;
  boost::asio::steady_timer timer_;
  Phase phase_ = Phase::kIdle;
  Clock::time_point idle_since_;
  Account memory_{server_.budget};
  Buffer unparsed_{&memory_};  ///< An unfinished header, or requests that follow this one.
  std::unique_ptr<Exchange> exchange_;
  bool has_probed_ = false;
};

}  // namespace hexrun::serve
