#include "runtime/scan_output.hpp"

#include "passes/body_types.hpp"

namespace hexrun::core {

void ScanOutput::add(const Tensor& item) {
  if (count_ == 0) {
    item_type_ = item.type();
  }
  require(fits(item, item_type_), "a scan output cannot stack ", item, " on ", item_type_,
          "; each iteration must give the same type and shape");
  item_type_.holds_probabilities &= item.holds_probabilities;
  if (chunks_.empty() || room_ < item.bytes()) {
    stacked_type(item, count_ + 1);  // Throws once the whole would pass the limit on a tensor.
    room_ = chunks_.emplace_back(stacked_type(item, count_ / 8 + 1).allocated()).bytes();
  }
  const Tensor& chunk = chunks_.back();
  std::copy_n(static_cast<const std::byte*>(item.data), item.bytes(),
              static_cast<std::byte*>(chunk.data) + chunk.bytes() - room_);
  room_ -= item.bytes();
  ++count_;
}

Tensor ScanOutput::stack() const {
  Tensor whole = stacked_type(item_type_, count_).allocated();
  whole.holds_probabilities = item_type_.holds_probabilities;
  auto* next = static_cast<std::byte*>(whole.data);
  for (const Tensor& chunk : chunks_) {
    const size_t filled = chunk.bytes() - (&chunk == &chunks_.back() ? room_ : 0);
    next = std::copy_n(static_cast<const std::byte*>(chunk.data), filled, next);
  }
  return whole;
}

}  // namespace hexrun::core
