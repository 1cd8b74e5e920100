#include "loader/host_memory.hpp"

#include <utility>

namespace hexrun::core {

HostMemory::~HostMemory() {
  for (const Block& spare : spares_) {
    if (spare.memory != nullptr) {
      backend_->deallocate(device_.get(), spare.memory);
    }
  }
}

void* HostMemory::take(size_t bytes) {
  std::unique_lock lock(mutex_);
  if (Block* spare = std::ranges::find(spares_, bytes, &Block::bytes); spare != spares_.end()) {
    return std::exchange(*spare, {}).memory;
  }
  lock.unlock();
  return backend_->allocate(device_.get(), bytes);
}

void HostMemory::give_back(Block block) noexcept {
  if (origin_.is_inherited()) {
    return;  // The driver has stayed behind in the parent.
  }
  std::unique_lock lock(mutex_);
  Block* place = std::ranges::find(spares_, nullptr, &Block::memory);
  std::swap(block, place != spares_.end() ? *place : spares_[next_evicted_++ % spares_.size()]);
  lock.unlock();
  if (block.memory != nullptr) {
    backend_->deallocate(device_.get(), block.memory);
  }
}

Tensor HostMemory::allocate(const Tensor& type) {
  const size_t bytes = type.bytes();
  void* memory = bytes > 0 ? take(bytes) : nullptr;
  if (memory == nullptr) {
    return type.allocated();
  }
  const auto release = [self = shared_from_this(), bytes](void* own) {
    self->give_back({own, bytes});
  };
  return type.with({memory, release});
}

}  // namespace hexrun::core
