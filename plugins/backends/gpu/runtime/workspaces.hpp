// A device's memory for runs. Each run in flight leases a workspace, whatever its partition and its
// shapes, so memory follows the largest run and not the number of plans.
#pragma once

#include <list>

#include "gpu/runtime/engine.hpp"

namespace hexrun::gpu {

class Workspaces {
  struct Workspace {
    std::shared_ptr<Buffer> arena;
    std::shared_ptr<Buffer> staging;
  };

 public:
  explicit Workspaces(Engine& engine) : engine_(engine) {}

  class Lease {
   public:
    Lease(Workspaces& pool, size_t arena_bytes, size_t staging_bytes);
    ~Lease();
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;

    const std::shared_ptr<Buffer>& arena() const { return held_.front().arena; }
    const Buffer& staging() const { return *held_.front().staging; }

   private:
    Workspaces& pool_;
    std::list<Workspace> held_;  ///< A list of one, so that giving it back cannot fail.
  };

 private:
  std::list<Workspace> take();
  void grow(std::shared_ptr<Buffer>& buffer, size_t bytes, Memory memory);

  Engine& engine_;
  std::mutex mutex_;
  std::list<Workspace> idle_;
};

}  // namespace hexrun::gpu
