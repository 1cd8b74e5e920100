// The memory in which runs work. Each run in flight leases one workspace, whatever its partition
// and its shapes, so memory use follows the largest run and not the number of plans.
#pragma once

#include <list>

#include "gpu/runtime/engine.hpp"

namespace hexrun::gpu {

class WorkspacePool {
  struct Workspace {
    std::shared_ptr<Buffer> arena;    ///< Device memory for all the tensors of a run.
    std::shared_ptr<Buffer> staging;  ///< The inputs and outputs pass through this.
  };

 public:
  explicit WorkspacePool(Engine& engine) : engine_(engine) {}

  /// Holds a workspace of at least the given sizes until it is destroyed.
  class Lease {
   public:
    Lease(WorkspacePool& pool, size_t arena_bytes, size_t staging_bytes);
    ~Lease();
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;

    const std::shared_ptr<Buffer>& arena() const { return held_.front().arena; }
    const Buffer& staging() const { return *held_.front().staging; }

   private:
    WorkspacePool& pool_;
    std::list<Workspace> held_;  ///< This is a list of one, so that giving it back cannot fail.
  };

 private:
  std::list<Workspace> take();
  void grow(std::shared_ptr<Buffer>& buffer, size_t bytes, Memory memory);

  Engine& engine_;
  std::mutex mutex_;
  std::list<Workspace> idle_;
};

}  // namespace hexrun::gpu
