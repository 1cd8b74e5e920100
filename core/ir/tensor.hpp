// A tensor that holds its own extents and shares its elements. With no elements, it is a type.
#pragma once

#include <array>
#include <memory>

#include "hexrun/tensor.hpp"

namespace hexrun::core {

class Tensor : public TensorView {
 public:
  Tensor() { dims = extents_.data(); }
  Tensor(const Tensor& other) : Tensor(other, other.owner_) {}
  Tensor(Tensor&& other) noexcept : Tensor(other, std::move(other.owner_)) {}
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): the owner is copied first.
  Tensor& operator=(const Tensor& other) { return assign(other, other.owner_); }
  Tensor& operator=(Tensor&& other) noexcept { return assign(other, std::move(other.owner_)); }

  /// Makes it absent.
  void clear() {
    dtype = HXR_NO_DTYPE;
    rank = HXR_UNKNOWN_RANK;
    data = nullptr;
    buffer = nullptr;
    owner_.reset();
  }

  /// Checks a tensor from the other side of the ABI, and borrows its elements.
  static Tensor borrow(const hxr_tensor* foreign);

  /// The same type, with no elements.
  Tensor type() const { return with(nullptr); }

  /// The same type, with elements that `elements` keeps alive.
  Tensor with(std::shared_ptr<void> elements) const;

  /// The same type but for one extent, with no elements.
  Tensor with_extent(size_t axis, int64_t extent) const;

  /// The same type, with its elements on a device. It takes over the buffer.
  Tensor with_buffer(const hxr_buffer* taken) const;

  /// Itself, unless its elements are on a device: then a copy of them.
  Tensor on_host() const;

  /// The same type, with new and uninitialised elements.
  Tensor allocated() const;

  /// The same, in the host's memory of its own.
  Tensor cloned() const;

  /// Writes the elements, wherever they are, to the host's memory.
  void copy_to(void* elements) const;

  /// The first `length` places along an axis.
  Tensor cut(size_t axis, int64_t length) const;

  /// A tensor of `longer`'s type that starts with this one's bytes. It has room to grow, so that
  /// the next to extend it copies nothing. Those bytes never change, so the shorter one stays
  /// valid.
  Tensor extended(const Tensor& longer) const;

  /// At run time, the value of a variable that a skipped branch would have set.
  bool is_absent() const { return dtype == HXR_NO_DTYPE; }

  /// With each empty or unknown axis counted as 1.
  size_t bytes_at_least() const;

  const std::shared_ptr<void>& owner() const { return owner_; }

  bool holds_probabilities = false;  ///< As the graph that made it shows.

 private:
  Tensor(const Tensor& other, std::shared_ptr<void> owner)
      : TensorView(other),
        holds_probabilities(other.holds_probabilities),
        extents_(other.extents_),
        owner_(std::move(owner)) {
    dims = extents_.data();
    lod = nullptr;
    lod_size = 0;
  }

  Tensor& assign(const Tensor& other, std::shared_ptr<void> owner);

  std::array<int64_t, HXR_MAX_RANK> extents_{};
  std::shared_ptr<void> owner_;  ///< Null if the elements are borrowed.
};

using Tensors = std::vector<Tensor>;

/// Whether `actual` has the type, and whatever is known of the shape, of `declared`.
bool fits(const TensorView& actual, const TensorView& declared);

void check_alignment(const TensorView& tensor);

/// Throws unless each element of a bool tensor is 0 or 1, which C++ takes for granted.
void check_booleans(const TensorView& tensor);

}  // namespace hexrun::core
