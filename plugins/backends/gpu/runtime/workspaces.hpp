// The memory and the stream with which a run works. Each run in flight leases one workspace,
// whatever its partition and its shapes, so memory use follows the largest run and not the number
// of plans.
#pragma once

#include <list>

#include "gpu/runtime/engine.hpp"

namespace hexrun::gpu {

/// Each part is made when a run first needs it, and buffers only grow.
class Workspace {
 public:
  explicit Workspace(Engine& engine) : engine_(engine) {}

  /// Returns device memory for all the tensors of a run. Growing it resets `last_plan`.
  const std::shared_ptr<Buffer>& arena(size_t bytes);

  /// Returns the memory through which tensors pass, where the host cannot reach the arena.
  const Buffer& staging(size_t bytes);

  /// These two do the same for the late buffers that no output keeps.
  std::shared_ptr<Buffer> late_buffer(size_t index, size_t bytes);
  const Buffer& late_staging(size_t bytes);

  Stream& stream(bool is_timed);

  /// The serial number of the plan whose run was the last to use the arena, if that run succeeded.
  std::optional<uint64_t> last_plan;

 private:
  void grow(std::shared_ptr<Buffer>& buffer, size_t bytes, Memory memory);

  Engine& engine_;
  std::shared_ptr<Buffer> arena_;
  std::shared_ptr<Buffer> staging_;
  std::vector<std::shared_ptr<Buffer>> late_buffers_;
  std::shared_ptr<Buffer> late_staging_;
  std::unique_ptr<Stream> stream_;
  std::unique_ptr<Stream> timed_stream_;
};

class WorkspacePool {
 public:
  explicit WorkspacePool(Engine& engine) : engine_(engine) {}

  /// Holds a workspace until it is destroyed.
  class Lease {
   public:
    explicit Lease(WorkspacePool& pool) : pool_(pool), held_(pool.take()) {}
    ~Lease();
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;

    Workspace& workspace() { return held_.front(); }

   private:
    WorkspacePool& pool_;
    std::list<Workspace> held_;  ///< This is a list of one, so that giving it back cannot fail.
  };

 private:
  std::list<Workspace> take();

  Engine& engine_;
  std::mutex mutex_;
  std::list<Workspace> idle_;
};

}  // namespace hexrun::gpu
