// The process's notices, which go to the application's sink or else to stderr.
#pragma once

#include "hexrun/error.hpp"
#include "hexrun/hexrun.h"

namespace hexrun::core {

void set_notice_sink(hxr_notice_sink sink, void* context);
void send_notice(const char* message);

template <class... Parts>
void notice(const Parts&... parts) {
  send_notice(text(parts...).c_str());
}

}  // namespace hexrun::core
