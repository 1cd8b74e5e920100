// HXR_RUN_GUARD: catches a backend that writes where it must not, during one call. Outputs and
// scratch memory get a red zone on each side, and the inputs are compared with a copy.
#pragma once

#include "ir/call.hpp"

namespace hexrun::core {

std::unique_ptr<CallMonitor> make_memory_guards();

}  // namespace hexrun::core
