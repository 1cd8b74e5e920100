// The scale and the zero point of a tensor of int8 or uint8. They are read on each run, since
// dynamic quantisation computes them.
#pragma once

#include "cpu/plan/planner.hpp"
#include "cpu/quantization/kernels.hpp"

namespace hexrun::cpu {

class QuantizationParameters {
 public:
  /// Declines a node unless these are one f32 scale and one zero point of 8 bits.
  static void check(Value scale, Value zero) {
    supported_if(scale.dtype() == HXR_F32 && size_of(zero.dtype()) == 1 &&
                     scale.type().size() == 1 && zero.type().size() == 1,
                 "the CPU backend needs one f32 scale and one 8-bit zero point, but the scale is ",
                 scale.type(), " and the zero point is ", zero.type());
  }

  QuantizationParameters(Planner& planner, Value scale, Value zero)
      : scale_(planner.view(scale)),
        zero_(planner.view(zero)),
        sign_flip_(zero.dtype() == HXR_I8 ? kSignFlip : 0) {}

  ByteQuantization read(const Frame& frame) const {
    return {{*frame.data<float>(scale_), *frame.data<uint8_t>(zero_) ^ sign_flip_}, sign_flip_};
  }

  /// What a step that calls `read` must declare to the planner.
  std::vector<View> views() const { return {scale_, zero_}; }

 private:
  View scale_;
  View zero_;
  uint8_t sign_flip_;
};

}  // namespace hexrun::cpu
