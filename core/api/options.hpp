// Turns the C API's options into the core's. This is the one place that reads their flags.
#pragma once

#include "hexrun/hexrun.h"
#include "session/session.hpp"

struct hxr_thread_pool {
  std::shared_ptr<hexrun::core::ThreadArena> threads;
};

namespace hexrun::core {

/// Throws HXR_ERROR_USAGE for an option that is wrong in itself.
SessionOptions session_options(const hxr_session_options& plain);

/// Its deadline counts from now. It has no observer yet.
RunRequest run_request(const hxr_run_options& plain, uint64_t timeout_ms);

}  // namespace hexrun::core
