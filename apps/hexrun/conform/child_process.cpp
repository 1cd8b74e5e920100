#include "conform/child_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "hexrun/error.hpp"

namespace hexrun::cli::conform {
namespace {

/// What a driver prints goes to stderr, where it cannot spoil the report.
[[noreturn]] void be_child(const std::function<void(const ChildProcess::Send&)>& work,
                           int pipe) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  work([pipe](const std::string& line) {
    static_cast<void>(std::fflush(stdout));
    dprintf(pipe, "%s\n", line.c_str());
  });
  _exit(0);
}

}  // namespace

ChildProcess::ChildProcess(const std::function<void(const Send&)>& work) {
  std::array<int, 2> ends{};
  process_ = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (process_ < 0) {
    fail(HXR_ERROR_MEMORY, "cannot start a process: ", std::generic_category().message(errno));
  }
  if (process_ == 0) {
    be_child(work, ends[1]);
  }
  close(ends[1]);
  pipe_ = ends[0];
}

int ChildProcess::end() {
  int status = 0;
  if (process_ > 0) {
    kill(process_, SIGKILL);
    waitpid(process_, &status, 0);
    close(pipe_);
    process_ = 0;
  }
  return status;
}

std::optional<std::string> ChildProcess::receive(std::chrono::seconds timeout) {
  while (unread_.find('\n') == std::string::npos) {
    pollfd waiting{pipe_, POLLIN, 0};
    if (poll(&waiting, 1, static_cast<int>(std::chrono::milliseconds(timeout).count())) == 0) {
      end();
      fate_ = text("the process hung: there was no answer in ", timeout.count(), " s");
      return std::nullopt;
    }
    std::array<char, 4096> bytes{};
    const ssize_t count = read(pipe_, bytes.data(), bytes.size());
    if (count <= 0) {
      const int status = end();
      fate_ = WIFSIGNALED(status) ? text("the process crashed: ", strsignal(WTERMSIG(status)))
                                  : text("the process exited with the code ", WEXITSTATUS(status));
      return std::nullopt;
    }
    unread_.append(bytes.data(), count);
  }
  std::string line = unread_.substr(0, unread_.find('\n'));
  unread_.erase(0, line.size() + 1);
  return line;
}

}  // namespace hexrun::cli::conform
