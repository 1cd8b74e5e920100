#include "gpu/runtime/workspaces.hpp"

namespace hexrun::gpu {

const std::shared_ptr<Buffer>& Workspace::arena(size_t bytes) {
  if (!arena_ || arena_->bytes < bytes) {
    last_plan.reset();
    grow(arena_, bytes, Memory::kDevice);
  }
  return arena_;
}

const Buffer& Workspace::staging(size_t bytes) {
  if (!staging_ || staging_->bytes < bytes) {
    grow(staging_, bytes, Memory::kStaging);
  }
  return *staging_;
}

std::shared_ptr<Buffer> Workspace::late_buffer(size_t index, size_t bytes) {
  late_buffers_.resize(std::max(late_buffers_.size(), index + 1));
  std::shared_ptr<Buffer>& buffer = late_buffers_[index];
  if (!buffer || buffer->bytes < bytes) {
    grow(buffer, bytes, Memory::kDevice);
  }
  return buffer;
}

const Buffer& Workspace::late_staging(size_t bytes) {
  if (!late_staging_ || late_staging_->bytes < bytes) {
    grow(late_staging_, bytes, Memory::kStaging);
  }
  return *late_staging_;
}

Stream& Workspace::stream(bool is_timed) {
  std::unique_ptr<Stream>& stream = is_timed ? timed_stream_ : stream_;
  if (!stream) {
    stream = engine_.create_stream(is_timed);
  }
  return *stream;
}

// A buffer grows by at least an eighth, so that slowly growing shapes do not allocate on every run.
void Workspace::grow(std::shared_ptr<Buffer>& buffer, size_t bytes, Memory memory) {
  const size_t next =
      buffer ? std::min(buffer->bytes / 8 * 9, engine_.limits().max_allocation_bytes) : 0;
  buffer.reset();
  buffer = engine_.allocate(std::max(bytes, next), memory);
}

WorkspacePool::Lease::~Lease() {
  const std::lock_guard lock(pool_.mutex_);
  pool_.idle_.splice(pool_.idle_.begin(), held_);
}

std::list<Workspace> WorkspacePool::take() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) {
    idle_.emplace_back(engine_);
  }
  std::list<Workspace> taken;
  taken.splice(taken.begin(), idle_, idle_.begin());
  return taken;
}

}  // namespace hexrun::gpu
