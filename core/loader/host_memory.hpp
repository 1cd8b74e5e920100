// Host memory that a device reaches without staging, from its backend's `allocate`. Drivers pin
// pages slowly, so a few freed blocks are kept for the next runs.
#pragma once

#include <array>

#include "ir/tensor.hpp"
#include "loader/backend.hpp"
#include "os/fork.hpp"

namespace hexrun::core {

/// Its tensors keep it, and so keep the device open.
class HostMemory : public std::enable_shared_from_this<HostMemory> {
 public:
  HostMemory(std::shared_ptr<const Backend> backend, std::shared_ptr<hxr_device> device)
      : backend_(std::move(backend)), device_(std::move(device)) {}
  ~HostMemory();

  /// The tensor is in ordinary memory if the backend has none left.
  Tensor allocate(const Tensor& type);

 private:
  struct Block {
    void* memory;
    size_t bytes;
  };

  void* take(size_t bytes);
  void give_back(Block block) noexcept;

  std::shared_ptr<const Backend> backend_;
  std::shared_ptr<hxr_device> device_;
  ProcessOrigin origin_;
  ForkSafeMutex mutex_;
  std::array<Block, 16> spares_{};
  size_t next_evicted_ = 0;
};

}  // namespace hexrun::core
