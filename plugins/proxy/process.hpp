// The worker's process, from its start to the cause of its end.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <vector>

#include "proxy/wire/descriptor.hpp"

namespace hexrun::isolation {

class Process {
 public:
  /// Starts the program that lies beside this plugin.
  Process(std::vector<std::string> arguments, const Descriptor& control);
  ~Process() { end(); }
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  /// Its sockets may stay open even so, in a child that it has forked.
  bool has_ended() const;

  /// As by SIGSTOP.
  bool is_stopped() const;

  /// Kills it and its children, and says how it had ended: "crashed (Aborted)", for one.
  std::string end();

 private:
  std::atomic<pid_t> id_ = 0;
};

}  // namespace hexrun::isolation
