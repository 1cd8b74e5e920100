// A scale and a zero point that serve a whole tensor of bytes, and may change with each run.
#pragma once

#include "cpu/plan/compiler.hpp"

namespace hexrun::cpu {

class ByteParameters {
 public:
  /// Whether the node's inputs `first` and `first` + 1 are such a scale and zero point.
  static bool suit(Node node, size_t first) {
    const Value scale = node.input(first);
    const Value zero = node.input(first + 1);
    return scale.dtype() == HXR_F32 && size_of(zero.dtype()) == 1 && scale.type().size() == 1 &&
           zero.type().size() == 1;
  }

  ByteParameters(Planner& planner, Node node, size_t first)
      : scale(planner.view(node.input(first))),
        zero(planner.view(node.input(first + 1))),
        flip_(node.input(first + 1).dtype() == HXR_I8 ? 0x80 : 0) {}

  Quantization read(const Frame& frame) const {
    return {*frame[scale], *frame.as<uint8_t>(zero) ^ flip_, flip_};
  }

  View scale;
  View zero;

 private:
  uint8_t flip_;
};

}  // namespace hexrun::cpu
