// Outputs that stay in device memory after a run, so that a later run can read them without a copy
// through the host.
#pragma once

#include "gpu/runtime/engine.hpp"

namespace hexrun::gpu {

class DeviceTensorPool;

/// The `hxr_buffer` that the caller receives. It may outlive its session.
class DeviceTensor : public hxr_buffer {
 public:
  DeviceTensor(std::shared_ptr<DeviceTensorPool> pool, std::unique_ptr<Buffer> memory, size_t size);
  ~DeviceTensor();
  DeviceTensor(const DeviceTensor&) = delete;
  DeviceTensor& operator=(const DeviceTensor&) = delete;

  BufferRange range() const { return {memory_.get(), 0, bytes}; }

 private:
  friend class DeviceTensorPool;

  static hxr_status download(const hxr_buffer* buffer, void* elements);

  std::shared_ptr<DeviceTensorPool> pool_;
  std::unique_ptr<Buffer> memory_;
};

/// Makes device tensors, and reuses the memory of a few freed ones, since drivers allocate slowly.
class DeviceTensorPool : public std::enable_shared_from_this<DeviceTensorPool> {
 public:
  DeviceTensorPool(std::shared_ptr<Engine> engine, std::string device);

  const std::shared_ptr<Engine>& engine() const { return engine_; }
  const std::string& device() const { return device_; }

  std::unique_ptr<DeviceTensor> allocate(size_t bytes);

  /// Copies device memory to the host, outside any run. The range must not be empty.
  void read(BufferRange range, std::byte* elements);

  /// Returns the memory of an input that an earlier run left on this device. Throws if the device
  /// has been lost and reopened since.
  BufferRange range_of(const hxr_buffer& buffer) const;

 private:
  friend class DeviceTensor;

  std::unique_ptr<Buffer> take_spare(size_t bytes);
  void keep_spare(std::unique_ptr<Buffer> memory) noexcept;

  std::shared_ptr<Engine> engine_;
  std::string device_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Buffer>> spares_;  ///< The oldest is first.

  std::mutex stream_mutex_;
  std::unique_ptr<Stream> stream_;  ///< This is made when the host first reads a tensor.
};

}  // namespace hexrun::gpu
