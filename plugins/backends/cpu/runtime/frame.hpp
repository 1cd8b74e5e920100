// Turns the views of a plan into addresses, for one run.
#pragma once

#include "cpu/runtime/rows.hpp"
#include "cpu/runtime/typed_pointer.hpp"
#include "hexrun/sdk/call.hpp"
#include "hexrun/sdk/view.hpp"

namespace hexrun::cpu {

using sdk::Axes;
using sdk::channels_last;
using sdk::Order;
using sdk::row_major;
using sdk::View;

/// The address and the element type of each buffer, and each thread's scratch memory.
class Frame {
 public:
  /// `scratch` has a row for each thread.
  Frame(std::span<const Pointer> buffers, RowsOf<std::byte> scratch, const hxr_call* call = nullptr)
      : buffers_(buffers), scratch_(scratch), call_(call) {}

  std::span<const Pointer> buffers() const { return buffers_; }
  Frame with_buffers(std::span<const Pointer> others) const { return {others, scratch_, call_}; }

  /// For the tensors that a plan has no view of: see `Planner::input_index`.
  sdk::Call call() const { return sdk::Call(call_); }

  /// The view's first element, for code that serves several types.
  Pointer pointer(const View& view) const { return buffers_[view.buffer] + view.offset; }

  /// The view's first element, which must be a `T`.
  template <class T>
  T* data(const View& view) const {
    return buffers_[view.buffer].as<T>() + view.offset;
  }

  /// The bytes that `Planner::reserve_scratch` asked for. They start on a cache line, and last
  /// until the step ends.
  std::byte* scratch(size_t thread) const {
    return scratch_.data + static_cast<int64_t>(thread) * scratch_.stride;
  }

 private:
  std::span<const Pointer> buffers_;
  RowsOf<std::byte> scratch_;
  const hxr_call* call_;
};

/// Returns an input with its elements in `data`. If it is a buffer, `fetched` holds a copy.
inline TensorView on_host(TensorView input, sdk::HostMemory<std::byte>& fetched) {
  if (input.buffer != nullptr) {
    input.data = (fetched = sdk::allocate<std::byte>(input.bytes())).get();
    sdk::check(input.buffer->read(input.buffer, input.data));
  }
  return input;
}

}  // namespace hexrun::cpu
