// A session's scratch memory. Partitions that run one after another share a block, whatever their
// shapes, and whichever request, branch or loop they belong to.
#pragma once

#include <algorithm>
#include <list>
#include <memory>

#include "base/memory.hpp"
#include "hexrun/error.hpp"
#include "os/fork.hpp"

namespace hexrun::core {

class ScratchPool {
  struct Block {
    std::unique_ptr<void, void (*)(void*)> memory{nullptr, deallocate};
    size_t bytes = 0;
  };

 public:
  class Lease {
   public:
    Lease(ScratchPool& pool, size_t bytes) : pool_(pool), held_(pool.take(bytes)) {
      Block& block = held_.front();
      if (block.bytes < bytes) {
        block = {};  // First, so that the old block and the new never exist together.
        block.memory.reset(allocate_lasting(bytes));
        if (!block.memory) {
          fail(HXR_ERROR_MEMORY, "there is not enough memory for ", bytes, " bytes of scratch");
        }
        block.bytes = bytes;
      }
    }

    ~Lease() {
      const std::lock_guard lock(pool_.mutex_);
      pool_.idle_.splice(pool_.idle_.begin(), held_);
    }

    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;

    void* memory() const { return held_.front().memory.get(); }

   private:
    ScratchPool& pool_;
    std::list<Block> held_;  ///< A list of one, so that giving it back cannot fail.
  };

  bool has_idle() const {
    const std::lock_guard lock(mutex_);
    return std::ranges::any_of(idle_, &Block::bytes);
  }

  void release_idle() {
    const std::lock_guard lock(mutex_);
    idle_.clear();
  }

 private:
  /// The smallest block that is large enough, or else the largest, which its taker replaces.
  std::list<Block> take(size_t bytes) {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) {
      return std::list<Block>(1);
    }
    const auto misfit = [&](const Block& block) {
      return block.bytes >= bytes ? std::pair(false, block.bytes - bytes)
                                  : std::pair(true, bytes - block.bytes);
    };
    std::list<Block> taken;
    taken.splice(taken.begin(), idle_, std::ranges::min_element(idle_, {}, misfit));
    return taken;
  }

  mutable ForkSafeMutex mutex_;
  std::list<Block> idle_;
};

}  // namespace hexrun::core
