#include "proxy/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <boost/dll/runtime_symbol_info.hpp>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <thread>

#include "proxy/wire/protocol.hpp"

namespace hexrun::isolation {
namespace {

std::filesystem::path worker_path() {
  return boost::dll::this_line_location().replace_filename(kWorkerProgram);
}

}  // namespace

// The worker has a session of its own, so that Ctrl-C lets the host finish its requests. What its
// driver prints goes to stderr, where it cannot spoil the host's results.
Process::Process(std::vector<std::string> arguments, const Descriptor& control) {
  arguments.insert(arguments.begin(), worker_path());
  std::vector<char*> words(arguments.size() + 1);
  std::ranges::transform(arguments, words.begin(), [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, control.get(), kControlSocket);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  if (fcntl(STDERR_FILENO, F_GETFD) != 0) {
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  }
  posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&files, kControlSocket + 1);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

  pid_t id = 0;
  const int failure = posix_spawn(&id, words[0], &files, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (failure != 0) {
    fail(HXR_ERROR_DEVICE, "cannot start '", arguments[0],
         "': ", std::generic_category().message(failure));
  }
  id_ = id;
}

bool Process::has_ended() const {
  siginfo_t end{};
  return waitid(P_PID, id_, &end, WEXITED | WNOHANG | WNOWAIT) != 0 || end.si_pid != 0;
}

bool Process::is_stopped() const {
  siginfo_t stop{};
  return waitid(P_PID, id_, &stop, WSTOPPED | WNOHANG | WNOWAIT) == 0 && stop.si_pid != 0;
}

// A process that is stuck in its driver may never die, so the wait for it is short.
std::string Process::end() {
  const pid_t id = id_.exchange(0);
  int status = 0;
  pid_t reaped = 0;
  if (id > 0) {
    kill(-id, SIGKILL);
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(2);
    while ((reaped = waitpid(id, &status, WNOHANG)) == 0 &&
           std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  }
  if (reaped <= 0) {
    return "ended";
  }
  return WIFSIGNALED(status) ? text("crashed (", strsignal(WTERMSIG(status)), ")")
                             : text("ended with code ", WEXITSTATUS(status));
}

}  // namespace hexrun::isolation
