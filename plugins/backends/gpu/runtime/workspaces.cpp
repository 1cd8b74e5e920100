#include "gpu/runtime/workspaces.hpp"

namespace hexrun::gpu {

WorkspacePool::Lease::Lease(WorkspacePool& pool, size_t arena_bytes, size_t staging_bytes)
    : pool_(pool), held_(pool.take()) {
  pool.grow(held_.front().arena, arena_bytes, Memory::kDevice);
  pool.grow(held_.front().staging, staging_bytes, Memory::kStaging);
}

WorkspacePool::Lease::~Lease() {
  const std::lock_guard lock(pool_.mutex_);
  pool_.idle_.splice(pool_.idle_.begin(), held_);
}

std::list<WorkspacePool::Workspace> WorkspacePool::take() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) {
    return std::list<Workspace>(1);
  }
  std::list<Workspace> taken;
  taken.splice(taken.begin(), idle_, idle_.begin());
  return taken;
}

// A buffer grows by at least an eighth, so that slowly growing shapes do not allocate on every run.
void WorkspacePool::grow(std::shared_ptr<Buffer>& buffer, size_t bytes, Memory memory) {
  if (!buffer || buffer->bytes < bytes) {
    const size_t next =
        buffer ? std::min(buffer->bytes / 8 * 9, engine_.limits().max_allocation_bytes) : 0;
    buffer.reset();
    buffer = engine_.allocate(std::max(bytes, next), memory);
  }
}

}  // namespace hexrun::gpu
