// The process's messages, which go to the application's sink or else to stderr.
#pragma once

#include "hexrun/error.hpp"
#include "hexrun/hexrun.h"

namespace hexrun::core {

void set_log_sink(hxr_log_sink sink, void* context);
void log(hxr_log_level level, const char* message);

template <class... Parts>
void notice(const Parts&... parts) {
  log(HXR_LOG_NOTICE, text(parts...).c_str());
}

}  // namespace hexrun::core
