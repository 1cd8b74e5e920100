#include "run/guards.hpp"

namespace hexrun::core {
namespace {

constexpr size_t kBorderBytes = 1024;
constexpr std::byte kMark{0xFF};

}  // namespace

Tensor Guards::allocate(const Tensor& type, const std::string& what) {
  const Shape size{static_cast<int64_t>(type.bytes() + 2 * kBorderBytes)};
  const TensorView bytes(HXR_U8, size);
  const Tensor whole = Tensor::borrow(&bytes).allocated();
  const std::span all(static_cast<std::byte*>(whole.data), whole.bytes());
  std::ranges::fill(all, kMark);
  add(whole, all.first(kBorderBytes), text("it wrote before the start of ", what));
  add(whole, all.last(kBorderBytes), text("it wrote beyond the end of ", what));
  return type.with({whole.owner(), &all[kBorderBytes]});
}

void Guards::watch(const hxr_tensor* input, const std::string& what) {
  if (input->data != nullptr) {
    add({}, {static_cast<const std::byte*>(input->data), TensorView(*input).bytes()},
        text("it wrote to ", what));
  }
}

void Guards::check() const {
  for (const Region& region : regions_) {
    if (!std::ranges::equal(region.bytes, region.original)) {
      fail(HXR_ERROR_INTERNAL, region.fault);
    }
  }
}

void Guards::add(const Tensor& whole, std::span<const std::byte> bytes, std::string fault) {
  regions_.push_back({whole, bytes, {bytes.begin(), bytes.end()}, std::move(fault)});
}

}  // namespace hexrun::core
