// A forked process that does some work and sends back lines, so that its crash is only a result.
// The parent must have no threads, and so must not have opened a device.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>

namespace hexrun::cli::conform {

class ChildProcess {
 public:
  using Send = std::function<void(const std::string& line)>;

  explicit ChildProcess(const std::function<void(const Send&)>& work);
  ~ChildProcess() { end(); }
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  /// Returns nothing if the child has ended, or is silent for too long. `fate` then says which.
  std::optional<std::string> receive(std::chrono::seconds timeout);

  const std::string& fate() const { return fate_; }

 private:
  /// Kills the child, and returns its wait status.
  int end();

  pid_t process_ = 0;
  int pipe_ = -1;
  std::string unread_;
  std::string fate_;
};

}  // namespace hexrun::cli::conform
