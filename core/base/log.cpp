#include "base/log.hpp"

#include <cstdio>

#include "os/fork.hpp"

namespace hexrun::core {
namespace {

ForkSafeMutex log_mutex;
hxr_notice_sink log_sink = nullptr;
void* log_context = nullptr;

}  // namespace

void set_notice_sink(hxr_notice_sink sink, void* context) {
  const std::lock_guard lock(log_mutex);
  log_sink = sink;
  log_context = context;
}

void send_notice(const char* message) {
  const std::lock_guard lock(log_mutex);
  if (log_sink != nullptr) {
    log_sink(log_context, message);
  } else {
    std::fprintf(stderr, "hexrun: %s\n", message);
  }
}

}  // namespace hexrun::core
