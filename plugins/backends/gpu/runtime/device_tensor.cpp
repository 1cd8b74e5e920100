#include "gpu/runtime/device_tensor.hpp"

namespace hexrun::gpu {
namespace {

constexpr size_t kSpareBuffers = 8;

void destroy(const hxr_buffer* buffer) { delete static_cast<const Resident*>(buffer); }

}  // namespace

Resident::Resident(std::shared_ptr<Residents> owner, std::unique_ptr<Buffer> memory, size_t size)
    : hxr_buffer{sizeof(hxr_buffer), owner->device_.c_str(), size, copy_out, destroy},
      owner_(std::move(owner)),
      memory_(std::move(memory)) {}

Resident::~Resident() {
  const std::lock_guard lock(owner_->mutex_);
  if (owner_->spare_.size() == kSpareBuffers) {
    owner_->spare_.erase(owner_->spare_.begin());
  }
  owner_->spare_.push_back(std::move(memory_));
}

hxr_status Resident::copy_out(const hxr_buffer* buffer, void* elements) {
  return sdk::guard([&] {
    const auto& self = *static_cast<const Resident*>(buffer);
    Engine& engine = *self.owner_->engine_;
    const auto staging = engine.allocate(self.bytes, Memory::kStaging);
    engine.copy({self.region(), {staging.get()}});
    std::copy_n(staging->host, self.bytes, static_cast<std::byte*>(elements));
  });
}

Residents::Residents(std::shared_ptr<Engine> engine, std::string device)
    : engine_(std::move(engine)), device_(std::move(device)) {
  spare_.reserve(kSpareBuffers);
}

std::unique_ptr<Resident> Residents::make(size_t bytes) {
  std::unique_ptr<Buffer> memory;
  {
    const std::lock_guard lock(mutex_);
    const auto fitting = std::ranges::find(spare_, aligned(bytes), &Buffer::bytes);
    if (fitting != spare_.end()) {
      memory = std::move(*fitting);
      spare_.erase(fitting);
    }
  }
  if (!memory) {
    memory = engine_->allocate(aligned(bytes), Memory::kDevice);
  }
  return std::make_unique<Resident>(shared_from_this(), std::move(memory), bytes);
}

Region Residents::find(const hxr_buffer& buffer) const {
  const auto& resident = static_cast<const Resident&>(buffer);
  if (buffer.release != destroy || resident.owner_->engine_ != engine_) {
    fail(HXR_ERROR_DEVICE, "an input is in the memory of a device that has been lost");
  }
  return resident.region();
}

}  // namespace hexrun::gpu
