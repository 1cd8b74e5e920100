// A list with an entry for each axis of a tensor. It never allocates, which is what makes planning
// for a new shape quick.
#pragma once

#include <array>

#include "hexrun/tensor.hpp"

namespace hexrun::sdk {

template <class T = int64_t>
class PerAxis {
 public:
  using value_type = T;

  PerAxis() = default;
  explicit PerAxis(size_t size, const T& value = {}) : size_(size) {
    supported_if(size <= HXR_MAX_RANK, "a tensor has more than ", HXR_MAX_RANK, " axes");
    std::fill_n(begin(), size, value);
  }
  PerAxis(std::span<const T> list) : PerAxis(list.size()) { std::ranges::copy(list, begin()); }
  PerAxis(std::initializer_list<T> list) : PerAxis(std::span(list)) {}
  PerAxis(const std::vector<T>& list) : PerAxis(std::span(list)) {}

  operator std::vector<T>() const { return {begin(), end()}; }
  bool operator==(const PerAxis& other) const { return std::ranges::equal(*this, other); }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* begin() { return entries_.data(); }
  T* end() { return begin() + size_; }
  const T* begin() const { return entries_.data(); }
  const T* end() const { return begin() + size_; }
  T& operator[](size_t axis) { return entries_[axis]; }
  const T& operator[](size_t axis) const { return entries_[axis]; }
  T& back() { return entries_[size_ - 1]; }
  const T& back() const { return entries_[size_ - 1]; }

  void push_back(const T& value) { entries_.at(size_++) = value; }
  void insert(size_t axis, const T& value) {
    push_back(value);
    std::rotate(begin() + axis, end() - 1, end());
  }
  void erase(size_t axis) {
    std::copy(begin() + axis + 1, end(), begin() + axis);
    --size_;
  }

 private:
  std::array<T, HXR_MAX_RANK> entries_{};
  size_t size_ = 0;
};

using Axes = PerAxis<>;

}  // namespace hexrun::sdk
