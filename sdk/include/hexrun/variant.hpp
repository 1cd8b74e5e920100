// A std::variant whose copy may run out of memory.
#pragma once

#include <variant>

namespace hexrun {

/// GCC 12's library takes a variant of only vectors, strings and plain types never to be valueless,
/// and crashes when it destroys a copy that has thrown. One alternative of another kind prevents
/// it.
struct NeverHeld {
  ~NeverHeld() {}  // NOLINT: it must not be trivial.
};

template <class... Alternatives>
using Variant = std::variant<Alternatives..., NeverHeld>;

}  // namespace hexrun
