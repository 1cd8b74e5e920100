// Tensors that stay on the device between runs.
#pragma once

#include "gpu/runtime/engine.hpp"

namespace hexrun::gpu {

class Residents;

class Resident : public hxr_buffer {
 public:
  Resident(std::shared_ptr<Residents> owner, std::unique_ptr<Buffer> memory, size_t size);
  ~Resident();
  Resident(const Resident&) = delete;
  Resident& operator=(const Resident&) = delete;

  Region region() const { return {memory_.get(), 0, bytes}; }

 private:
  friend class Residents;

  static hxr_status copy_out(const hxr_buffer* buffer, void* elements);

  std::shared_ptr<Residents> owner_;
  std::unique_ptr<Buffer> memory_;
};

/// Makes them, and uses a few freed ones again, since a driver is slow to allocate.
class Residents : public std::enable_shared_from_this<Residents> {
 public:
  Residents(std::shared_ptr<Engine> engine, std::string device);

  std::unique_ptr<Resident> make(size_t bytes);

  /// Where an input is. Throws if its device has been lost since.
  Region find(const hxr_buffer& buffer) const;

 private:
  friend class Resident;

  std::shared_ptr<Engine> engine_;
  std::string device_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Buffer>> spare_;  ///< Never grows beyond its first capacity.
};

}  // namespace hexrun::gpu
