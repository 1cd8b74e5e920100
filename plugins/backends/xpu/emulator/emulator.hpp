// The engine `xpu:emu`, which computes the XPU's int16 arithmetic exactly, on the host's threads.
#pragma once

#include "xpu/engine.hpp"

namespace hexrun::xpu {

std::unique_ptr<Engine> open_emulator();

}  // namespace hexrun::xpu
