// The part of a run that depends on the lengths of its KV caches, and so is in no plan: the table
// of steps, and the memory of each cache.
//
// A step appends in place if its past is a cache of this device with room to spare, and no other
// version holds the tokens that it writes. Otherwise it gets other memory, to which the past is
// copied: by the device if it is such a cache, and from the host if it is not.
#pragma once

#include <deque>

#include "gpu/runtime/cache_tensor.hpp"
#include "gpu/runtime/transfers.hpp"

namespace hexrun::gpu {

class CacheRun {
 public:
  CacheRun(const Device& device, const Plan& plan, Workspace& workspace, sdk::Call call);

  /// These are what `Allocation::late_buffer` counts.
  const std::vector<std::shared_ptr<Buffer>>& buffers() const { return buffers_; }

  /// Writes the table and the pasts on the host, and adds the copies that must precede the run.
  void upload(Stream& stream, CopyList& list);

  /// Adds the copies that must follow the run.
  void prepare_download(CopyList& list) const;

  /// Once those have ended, gives the call its presents.
  void download(Stream& stream) const;

 private:
  /// Bytes of device memory that the host reaches, perhaps by way of staging memory.
  struct Passage {
    BufferRange on_device;
    std::optional<size_t> staging_offset;
  };

  struct Cache {
    const Plan::Step* step = nullptr;
    const base::CacheStep* lengths = nullptr;
    std::optional<CacheClaim> claim;  ///< It is empty if the memory is the workspace's.
    std::optional<Copy> move;         ///< This brings the past from its old memory.
    std::optional<Passage> past;
    std::optional<Passage> present;
  };

  void place_cache(Cache& cache, size_t index);
  size_t bytes_for(const Cache& cache) const;

  /// Returns the memory that holds all the tokens that the step keeps of its past, or null.
  std::shared_ptr<CacheMemory> memory_of_past(const Cache& cache) const;

  bool is_kept(std::optional<size_t> output) const { return output && call_.may_keep(*output); }
  Passage passage_to(const BufferRange& range, Access access);
  BufferRange host_side(const Passage& passage) const;
  void write_past(const Cache& cache, std::byte* tokens) const;
  void read_present(const Cache& cache, const std::byte* tokens) const;

  const Device& device_;
  Workspace& workspace_;
  sdk::Call call_;

  std::vector<base::CacheStep> lengths_;
  base::Table<int32_t> table_;
  std::optional<Passage> table_passage_;
  std::deque<Cache> caches_;
  std::vector<std::shared_ptr<Buffer>> buffers_;
  size_t staging_bytes_ = 0;
  const Buffer* staging_ = nullptr;
};

}  // namespace hexrun::gpu
