// The process in which an isolated backend runs. `wire/protocol.hpp` says how it is started.
#include <fcntl.h>

#include <csignal>
#include <cstdio>
#include <future>
#include <thread>

#include "base/log.hpp"
#include "worker/backend_host.hpp"

namespace hexrun::isolation {
namespace {

using Host = std::shared_future<std::unique_ptr<BackendHost>>;

/// With the helpers that the backend has forked, and with no destructors, since other threads may
/// be deep in it.
[[noreturn]] void end_with_the_host() {
  kill(-getpid(), SIGKILL);
  _exit(EXIT_SUCCESS);
}

void serve_lane(const Host& host, Descriptor socket, Descriptor file) {
  try {
    SharedMemory memory(std::move(file));
    host.get()->serve(Channel(std::move(socket)), memory);
  } catch (const Closed&) {
    end_with_the_host();
  } catch (const Error& error) {
    core::notice(kWorkerProgram, ": ", error.what());
    _exit(EXIT_FAILURE);
  }
}

/// This thread never enters the backend, so it sees the host go even if the backend hangs.
[[noreturn]] void take_lanes(std::span<char*> arguments) {
  const Channel control{Descriptor(kControlSocket)};
  static const HostLink& link = *new HostLink(control.receive_descriptor());
  const Host host = std::async(std::launch::deferred, [arguments] {
    return std::make_unique<BackendHost>(
        std::stoul(arguments[0]), arguments[1],
        std::vector<std::filesystem::path>(arguments.begin() + 2, arguments.end()), link);
  });
  try {
    while (true) {
      Descriptor socket = control.receive_descriptor();
      std::thread(serve_lane, host, std::move(socket), control.receive_descriptor()).detach();
    }
  } catch (const Closed&) {
    end_with_the_host();
  }
}

}  // namespace
}  // namespace hexrun::isolation

int main(int argc, char** argv) {
  using namespace hexrun::isolation;
  if (argc < 5 || fcntl(kControlSocket, F_SETFD, FD_CLOEXEC) != 0) {
    std::fputs("Hexrun starts this program itself, for 'hexrun --isolate'.\n", stderr);
    return 2;
  }
  if (std::string_view(argv[1]) != kVersion) {
    std::fputs("Hexrun has been upgraded under its host, which must be restarted.\n", stderr);
    return 2;
  }
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  try {
    take_lanes({argv + 2, argv + argc});
  } catch (const Closed&) {
    return EXIT_FAILURE;
  }
}
