#include "host/log.hpp"

#include <cstdio>
#include <mutex>

namespace hexrun::core {
namespace {

std::mutex log_mutex;
hxr_log_sink log_sink = nullptr;
void* log_context = nullptr;

}  // namespace

void set_log_sink(hxr_log_sink sink, void* context) {
  const std::lock_guard lock(log_mutex);
  log_sink = sink;
  log_context = context;
}

void log(hxr_log_level level, const char* message) {
  const std::lock_guard lock(log_mutex);
  if (log_sink != nullptr) {
    log_sink(log_context, level, message);
  } else if (level == HXR_LOG_NOTICE) {
    std::fprintf(stderr, "hexrun: %s\n", message);
  }
}

}  // namespace hexrun::core
