// One request's scratch memory. Partitions that run one after another, at any shape, share a block.
#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "hexrun/error.hpp"
#include "host/memory.hpp"

namespace hexrun::core {

class ScratchPool {
  struct Block {
    std::unique_ptr<void, void (*)(void*)> memory{nullptr, deallocate};
    size_t bytes = 0;
  };

 public:
  class Lease {
   public:
    Lease(ScratchPool& pool, size_t bytes) : pool_(pool), held_(pool.take()) {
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
      pool_.free_.splice(pool_.free_.begin(), held_);
    }

    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;

    void* memory() const { return held_.front().memory.get(); }

   private:
    ScratchPool& pool_;
    std::list<Block> held_;  ///< A list of one, so that giving it back cannot fail.
  };

 private:
  std::list<Block> take() {
    const std::lock_guard lock(mutex_);
    if (free_.empty()) {
      return std::list<Block>(1);
    }
    std::list<Block> taken;
    taken.splice(taken.begin(), free_, free_.begin());
    return taken;
  }

  std::mutex mutex_;
  std::list<Block> free_;
};

}  // namespace hexrun::core
