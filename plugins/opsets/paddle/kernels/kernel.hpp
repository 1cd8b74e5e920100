// The interface of a Paddle operator that has a kernel of its own: its tensors and their LoD
// offsets, by slot name.
#pragma once

#include <cmath>
#include <map>

#include "common/ordering.hpp"
#include "common/tuned.hpp"
#include "hexrun/lod.hpp"
#include "slots.hpp"

namespace hexrun::paddle {

/// A node's input tensors, by slot. During inference they have only types, and during a run they
/// also have elements.
class Operands : public Slots {
 public:
  Operands(Node node, sdk::Inputs inputs) : Slots(node), inputs_(inputs) {}

  bool has(std::string_view slot) const { return !input_places(slot).empty(); }
  TensorView tensor(std::string_view slot, size_t index = 0) const;

  /// Checks the type, the rank, and those extents that both sides know.
  TensorView expect(std::string_view slot, hxr_dtype dtype, const Shape& shape,
                    size_t index = 0) const;

  std::span<const float> floats(std::string_view slot, size_t index = 0) const {
    return tensor(slot, index).elements<const float>();
  }

  /// Throws if they are floats.
  Shape integers(std::string_view slot, size_t index = 0) const;

  /// Returns the tensor's LoD, after checking it. The result is empty if the tensor has none.
  Lod lod(std::string_view slot, size_t index = 0) const;

  /// Returns the offsets of a tensor's sequences: from the counts in `counts_slot` if that is
  /// given, and otherwise from its innermost LoD level. Throws if there is neither.
  Shape sequences(std::string_view slot, std::string_view counts_slot = "", size_t index = 0) const;

 private:
  sdk::Inputs inputs_;
};

class Run : public Operands {
 public:
  Run(Node node, sdk::Call call)
      : Operands(node, call.inputs()),
        call_(call),
        missing_(node.strings("@outputs").begin(), node.strings("@outputs").end()) {}

  /// Each `emit` copies a result to an output slot, if the model has that slot.
  void emit(std::string_view slot, const TensorView& result, size_t index = 0) const;

  template <class T>
  void emit(std::string_view slot, const Shape& shape, const std::vector<T>& elements,
            size_t index = 0) const {
    emit(slot, {dtype_of<T>(), shape, elements.data()}, index);
  }

  /// Calls `make(call, index of the output)`, which allocates and writes the result itself.
  template <class Make>
  void emit_with(std::string_view slot, const Make& make) const {
    if (const std::vector<size_t> places = output_places(slot); !places.empty()) {
      make(call_, places[0]);
      missing_[places[0]] = nullptr;
    }
  }

  void emit_lod(std::string_view slot, const Lod& lod, size_t index = 0) const;

  /// Writes the length of each sequence, as int32.
  void emit_counts(std::string_view slot, const Shape& offsets, size_t index = 0) const;

  /// Throws if the model names an output, or offsets, that the kernel has not given.
  void check_complete() const;

 private:
  sdk::Call call_;
  mutable std::vector<const char*> missing_;  ///< Each output's slot, until it is emitted.
};

using base::greater_with_nan_last;

/// The type of each output slot. The slots of LoD offsets are added automatically.
using Signature = std::map<std::string_view, Type>;

inline constexpr int64_t kAny = HXR_UNKNOWN;

/// Throws if a result would exceed the limit on a tensor's size. Call it before building a result
/// whose size is not in its inferred type.
void check_result_size(hxr_dtype dtype, Shape shape);

/// Returns the tensor's type, with an unknown number of rows.
Type with_open_rows(const TensorView& tensor);

sdk::Types types_by_slot(Node node, const Signature& signature);

template <Signature (*Infer)(const Operands&), void (*Compute)(const Run&)>
Op kernel(const char* name, uint32_t flags = HXR_OP_DATA_SIZED) {
  Op op = slotted(name);
  op.flags = flags;
  op.infer = [](Node node, sdk::Inputs inputs) {
    return types_by_slot(node, Infer({node, inputs}));
  };
  op.run = [](Node node, sdk::Call call) {
    const Run run(node, call);
    Compute(run);
    run.check_complete();
  };
  return op;
}

using base::tuned;

}  // namespace hexrun::paddle
