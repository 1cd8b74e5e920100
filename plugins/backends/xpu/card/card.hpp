// The engine of a real card. It has run only against test doubles of the vendor's libraries.
#pragma once

#include "xpu/engine.hpp"

namespace hexrun::xpu {

/// The engine withholds the operators whose symbols the library lacks. It has not yet had its
/// `self_test`.
std::unique_ptr<Engine> open_card(int index);

}  // namespace hexrun::xpu
