#include "ir/constant.hpp"

namespace hexrun::core {

Constant::Constant(const Tensor& tensor) : Constant(tensor, [tensor] { return tensor; }) {}

Constant::Constant(const Tensor& type, std::function<Tensor()> make, Sources sources)
    : type_(type.type()),
      make_(std::move(make)),
      sources_(std::move(sources)),
      depth_(depth_after(sources_)) {}

int Constant::depth_after(const Sources& sources) {
  int depth = 0;
  for (const auto& source : sources) {
    depth = std::max(depth, source->depth_ + 1);
  }
  return depth;
}

void Constant::hold(HeldElements& held) const {
  if (sources_.empty()) {
    held.push_back(load().owner());
  }
  for (const auto& source : sources_) {
    source->hold(held);
  }
}

Tensor Constant::load() const {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<void> elements = loaded_.lock();
  if (!elements) {
    elements = make_().owner();
    loaded_ = elements;
  }
  return type_.with(std::move(elements));
}

}  // namespace hexrun::core
