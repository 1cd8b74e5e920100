// Tests a card when it is opened, since our knowledge of the vendor's closed library may be wrong.
#pragma once

#include "xpu/engine.hpp"

namespace hexrun::xpu {

/// Throws unless memory survives a round trip. Then withholds each feature that fails, or that
/// disagrees with the emulator on small, asymmetric cases.
void self_test(Engine& card);

}  // namespace hexrun::xpu
