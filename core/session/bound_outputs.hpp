// Outputs that go into the caller's own memory.
#pragma once

#include <map>

#include "hexrun/hexrun.h"
#include "session/ports.hpp"

namespace hexrun::core {

class BoundOutputs {
 public:
  /// Throws unless each port names an output, and has memory that overlaps no other tensor.
  BoundOutputs(const Ports& ports, std::span<const hxr_port> given, const Feed& feed);

  /// Null unless the output at that place is bound.
  const Tensor* find(size_t output) const;

  /// Makes each bound output the caller's tensor. It copies those that were made elsewhere.
  void fill(Tensors& results) const;

 private:
  const Ports& ports_;
  std::map<size_t, Tensor> tensors_;
};

}  // namespace hexrun::core
