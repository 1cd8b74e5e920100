// Views of one run's tensors, and timing for the profile.
#pragma once

#include <chrono>

#include "hexrun/sdk/graph.hpp"

namespace hexrun::sdk {

/// A node's input tensors.
class Inputs {
 public:
  Inputs(const hxr_tensor* const* tensors, size_t count, uint64_t partial = 0)
      : tensors_(tensors, count), partial_(partial) {}

  size_t size() const { return tensors_.size(); }
  bool has(size_t index) const { return index < size() && tensors_[index] != nullptr; }

  TensorView operator[](size_t index) const {
    require(has(index), "input ", index, " is left out");
    return *tensors_[index];
  }

  /// The elements of an int64 operand that decides shapes. During inference at load, some or all
  /// may be HXR_UNKNOWN.
  Shape extents(size_t index) const {
    const TensorView operand = (*this)[index];
    require(operand.dtype == HXR_I64 && operand.rank == 1, "input ", index,
            " must be a list of i64, but is ", operand);
    if (operand.has_elements()) {
      return operand.to_vector<int64_t>();
    }
    require(operand.size() <= 2 * HXR_MAX_RANK, "input ", index, " is too long: ", operand);
    return Shape(std::max<int64_t>(operand.size(), 0), HXR_UNKNOWN);
  }

  /// Whether HXR_UNKNOWN in this operand means what it says, and not just the least integer.
  bool is_partial(size_t index) const { return ((partial_ >> index) & 1) != 0; }

  // The same, by the names that the typed views in `base/operators.hpp` give.
  bool has(const Operand& operand) const { return has(operand.index()); }
  TensorView operator[](const Operand& operand) const { return (*this)[operand.index()]; }
  Shape extents(const Operand& operand) const { return extents(operand.index()); }
  bool is_partial(const Operand& operand) const {
    return has(operand) && is_partial(operand.index());
  }

 private:
  std::span<const hxr_tensor* const> tensors_;
  uint64_t partial_;
};

class Call {
 public:
  explicit Call(const hxr_call* call) : call_(call) {}

  Inputs inputs() const { return {call_->inputs, call_->num_inputs}; }
  TensorView input(size_t index) const { return inputs()[index]; }
  TensorView input(const Operand& operand) const { return inputs()[operand]; }
  TensorView output(size_t index = 0) const { return *call_->outputs[index]; }
  std::byte* scratch() const { return static_cast<std::byte*>(call_->scratch); }
  const hxr_call* get() const { return call_; }

  /// Whether the host has allocated the output. Otherwise it is for `allocate_output` or `keep`.
  bool has_output(size_t index) const { return call_->outputs[index] != nullptr; }

  /// Whether the output may be given as a buffer, by `hxr_call.keep`.
  bool may_keep(size_t index) const {
    return call_->may_keep != nullptr && call_->may_keep(call_, index) != 0;
  }

  /// For an output whose size depends on data.
  TensorView allocate_output(size_t index, const TensorView& type) const {
    const hxr_tensor* output = nullptr;
    check(call_->allocate_output(call_, index, &type, &output));
    return *output;
  }

  /// The same, for one that starts with the bytes of the input `prefix`. Write only the rest.
  TensorView extend_input(const TensorView& prefix, size_t index, const TensorView& type) const {
    if (!can_extend()) {
      const TensorView output = allocate_output(index, type);
      std::copy_n(static_cast<const std::byte*>(prefix.data), prefix.bytes(),
                  static_cast<std::byte*>(output.data));
      return output;
    }
    const hxr_tensor* output = nullptr;
    check(call_->extend_input(call_, &prefix, index, &type, &output));
    return *output;
  }

  bool can_extend() const {
    return HXR_HAS(hxr_call, call_, extend_input) && call_->extend_input != nullptr;
  }

  uint64_t iteration() const { return HXR_HAS(hxr_call, call_, iteration) ? call_->iteration : 0; }

  /// Runs one of a backend's fused units: unless the run is cancelled, and timed if it is profiled.
  template <class Work>
  void run_unit(const char* kernel, std::span<const hxr_node* const> nodes,
                const Work& work) const {
    const Cancellable cancellable(call_);
    stop_if_cancelled();
    if (call_->record_unit == nullptr) {
      work();
      return;
    }
    const auto start = std::chrono::steady_clock::now();
    work();
    const std::chrono::nanoseconds taken = std::chrono::steady_clock::now() - start;
    const hxr_unit unit{sizeof unit, kernel, nodes.size(), nodes.data(),
                        static_cast<uint64_t>(taken.count())};
    call_->record_unit(call_, &unit);
  }

 private:
  const hxr_call* call_;
};

}  // namespace hexrun::sdk
