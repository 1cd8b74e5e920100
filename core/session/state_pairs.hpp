// Finds which of a session's outputs feeds which input, from patterns such as "present.*".
#pragma once

#include "session/ports.hpp"

namespace hexrun::core {

/// `hxr_state` has the rules.
struct StatePattern {
  std::string input;
  std::string output;
};

/// Places among the session's inputs and outputs.
struct StatePair {
  size_t input;
  size_t output;
};

/// The pairs are in the order of the inputs. Throws if a pattern matches no port, or if an input
/// would be fed by two outputs.
std::vector<StatePair> find_state_pairs(const Ports& ports, std::span<const StatePattern> patterns);

}  // namespace hexrun::core
