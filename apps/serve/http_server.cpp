#include "serve/http_server.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/resource.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>

#include "serve/connection.hpp"
#include "serve/listener.hpp"

namespace hexrun::serve {
namespace {

namespace asio = boost::asio;

/// Raises the limit on open files as far as connections need, if it can. Some are left for the
/// models.
size_t most_connections() {
  constexpr rlim_t kWanted = 4096;
  constexpr rlim_t kSpare = 128;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::clamp(kWanted + kSpare, files.rlim_cur, files.rlim_max);
  setrlimit(RLIMIT_NOFILE, &files);
  return std::min(kWanted, files.rlim_cur - std::min(kSpare, files.rlim_cur / 2));
}

Clock::duration duration_of(double seconds) {
  return round<Clock::duration>(std::chrono::duration<double>(seconds));
}

}  // namespace

/// Accepts connections, and runs their steps as their sockets and timers become ready.
class HttpServer::Loop {
 public:
  Loop(const Options& options, Budget& budget, Queue& queue, Service& service)
      : server_{options.body_megabytes * 1'000'000, duration_of(options.upload_timeout), budget,
                queue, service},
        listener_(server_.loop,
                  in_context([&] { return listen_on(options.host, options.port); },
                             "cannot listen on '", options.host, "', port ", options.port)),
        url_(url_of(listener_.native_handle())) {
    await_client();
  }

  const std::string& url() const { return url_; }

  void run() {
    const auto while_workers_work = asio::make_work_guard(server_.loop);
    server_.loop.run();
  }

  /// Any thread may call this. `run` returns once no request is in flight.
  void stop() {
    const auto drain = [this] {
      server_.is_stopping = true;
      listener_.close();
      if (server_.in_flight == 0) {
        server_.loop.stop();
      }
    };
    retry_on_bad_alloc([&] { asio::post(server_.loop, drain); });
  }

 private:
  /// Clients wait in the system's backlog while the server has no room for them.
  void await_client(bool has_room = true) {
    const auto next = [this](boost::system::error_code /*error*/) {
      if (!server_.is_stopping) {
        await_client(make_room() && accept());
      }
    };
    retry_on_bad_alloc([&] {
      if (has_room) {
        listener_.async_wait(asio::posix::stream_descriptor::wait_read, next);
      } else {
        pause_.expires_after(std::chrono::milliseconds(20));
        pause_.async_wait(next);
      }
    });
  }

  /// At the limit, closes the connection that has been unused for longest, unless it is new.
  bool make_room() {
    if (server_.connections.size() < most_connections_) {
      return true;
    }
    const auto since = [](const std::shared_ptr<Connection>& connection) {
      return connection->unused_since().value_or(Clock::time_point::max());
    };
    const auto oldest = *std::ranges::min_element(server_.connections, {}, since);
    if (since(oldest) > Clock::now() - std::chrono::seconds(1)) {
      return false;
    }
    oldest->close();
    return true;
  }

  /// Returns false if the system lacks files or memory.
  bool accept() {
    const int accepted =
        accept4(listener_.native_handle(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (accepted < 0) {
      return errno == EAGAIN || errno == ECONNABORTED;
    }
    const int yes = 1;
    setsockopt(accepted, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
    bool is_owned = false;
    try {
      asio::posix::stream_descriptor socket(server_.loop, accepted);
      is_owned = true;
      Connection::open(server_, std::move(socket));
      return true;
    } catch (const std::exception&) {
      if (!is_owned) {
        close(accepted);
      }
      return false;
    }
  }

  const size_t most_connections_ = most_connections();
  ServerState server_;
  asio::posix::stream_descriptor listener_;
  asio::steady_timer pause_{server_.loop};
  std::string url_;
};

HttpServer::HttpServer(const Options& options, Budget& budget, Queue& queue, Service& service)
    : loop_(std::make_unique<Loop>(options, budget, queue, service)),
      workers_(options, queue, service),
      thread_(&Loop::run, loop_.get()) {}

HttpServer::~HttpServer() {
  loop_->stop();
  thread_.join();
}

const std::string& HttpServer::url() const { return loop_->url(); }

}  // namespace hexrun::serve
