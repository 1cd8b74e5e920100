#include "serve/serve.hpp"

#include <malloc.h>
#include <semaphore.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "serve/http_server.hpp"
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

/// The limit that `ulimit -v` sets, in bytes.
std::optional<size_t> address_space_limit() {
  rlimit space{};
  getrlimit(RLIMIT_AS, &space);
  return space.rlim_cur != RLIM_INFINITY ? std::optional(space.rlim_cur) : std::nullopt;
}

/// Each thread would get an arena of malloc's, which reserves 64 MB of addresses however little it
/// holds. Call it before threads start.
void limit_arenas() {
  if (const std::optional<size_t> limit = address_space_limit()) {
    mallopt(M_ARENA_MAX, static_cast<int>(std::clamp<size_t>(*limit >> 30, 1, 1024)));
  }
}

/// Under `ulimit -v`, requests get half of what is still free, so that the runs have the rest.
Budget budget_for(const deploy::DeploymentConfig& config) {
  const size_t given = config.processing.memory_limit;
  const size_t wanted = given > 0 ? given : SIZE_MAX;
  if (const std::optional<size_t> limit = address_space_limit()) {
    size_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const size_t half = (*limit - std::min<size_t>(*limit, pages * getpagesize())) / 2;
    if (half < wanted) {
      return {half, "ulimit -v"};
    }
  }
  return {wanted, "the memory limit"};
}

}  // namespace
}  // namespace hexrun::serve

void hexrun_serve(const hexrun::deploy::DeploymentConfig& config,
                  const hexrun::serve::Options& options, void (*notice)(std::string_view)) {
  using namespace hexrun;
  serve::limit_arenas();
  const deploy::Deployment deployment(config);
  serve::Budget budget = serve::budget_for(config);
  serve::Queue queue(options.running + options.waiting);
  serve::Routes routes(deployment, queue);
  const serve::StopSignal signal;
  const serve::HttpServer server(options, budget, queue, routes);
  notice(text("serving '", join(routes.names(), "', '"), "' at ", server.url()));
  serve::StopSignal::wait();
  notice("finishing the requests in flight");
}
