// Finds a TensorProto's elements, in whichever of its three ways it stores them.
#pragma once

#include "hexrun/abi/format.h"
#include "messages.hpp"

namespace hexrun::onnx {

/// A tensor that points into the message, into a mapped file, or into a buffer of its own.
class Elements {
 public:
  Elements(const TensorProto& proto, const hxr_source& source);

  Elements(const Elements&) = delete;
  Elements& operator=(const Elements&) = delete;

  const TensorView& view() const { return view_; }

 private:
  std::string_view typed(const TensorProto& proto);

  TensorView view_;
  std::string narrowed_;
};

}  // namespace hexrun::onnx
