#include "graph/constant.hpp"

namespace hexrun::core {

Constant::Constant(const Tensor& tensor) : Constant(tensor, [tensor] { return tensor; }) {}

Constant::Constant(const Tensor& type, std::function<Tensor()> make, int depth)
    : type_(type.type()), make_(std::move(make)), depth_(depth) {}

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
