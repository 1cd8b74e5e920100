#include "serve/serve.hpp"

#include <semaphore.h>

#include <csignal>

#include "serve/routes.hpp"

namespace hexrun::serve {
namespace {

/// A second signal ends the process at once.
class StopSignal {
 public:
  StopSignal() {
    sem_init(&arrived, 0, 0);
    std::signal(SIGPIPE, SIG_IGN);  // A reader of the log that goes away must not stop the server.
    handle_with([](int) {
      handle_with(SIG_DFL);
      sem_post(&arrived);
    });
  }

  static void wait() {
    while (sem_wait(&arrived) != 0) {
    }
  }

 private:
  static void handle_with(void (*handler)(int)) {
    std::signal(SIGTERM, handler);
    std::signal(SIGINT, handler);
  }

  static inline sem_t arrived;
};

}  // namespace
}  // namespace hexrun::serve

void hexrun_serve(const hexrun::Json& config, const hexrun::serve::Options& options,
                  void (*notice)(std::string_view)) {
  using namespace hexrun;
  const deploy::Deployment deployment(config);
  serve::Queue queue(options.running, options.waiting);
  serve::Routes routes(deployment, queue);
  const serve::StopSignal signal;
  const serve::HttpServer server(options, queue, routes);
  notice(text("serving '", join(routes.names(), "', '"), "' at ", server.url()));
  serve::StopSignal::wait();
  notice("finishing the requests in flight");
}
