// The attributes that convolutions and poolings share, and their two layouts.
#pragma once

#include "lowerings/context.hpp"

namespace hexrun::paddle {

/// Reads and checks the strides, dilations, paddings and layout of an operator on images.
class Window {
 public:
  /// An operator has two spatial axes, unless its name says one or three, or it resizes volumes.
  Window(const LoweringContext& context, std::string_view input_slot,
         std::string_view layout_attribute = "data_format");

  /// The input, with its channels first.
  Value input() const { return input_; }

  const Shape& spatial_axes() const { return axes_; }

  /// Gives a result the operator's layout.
  Value restored(Value result) const;

  /// In `base`'s order, for a window of `sizes`.
  Value pads(Dims sizes) const;

  sdk::Attributes attributes(const sdk::Attributes& more) const;

 private:
  const LoweringContext& context_;
  Shape axes_;
  bool channels_last_;
  Value input_;
  std::string_view algorithm_;
  Shape strides_;
  Shape dilations_;
};

}  // namespace hexrun::paddle
