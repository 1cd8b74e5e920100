// KV caches that stay in device memory between runs. The caller sees immutable tensors, each of
// which is a prefix of the keys or of the values in one block of memory that grows in place.
#pragma once

#include "common/kv_cache.hpp"
#include "gpu/plan/cache_layout.hpp"
#include "gpu/runtime/device_tensor.hpp"

namespace hexrun::gpu {

/// It may outlive its session.
struct CacheMemory {
  CacheMemory(std::shared_ptr<DeviceTensorPool> owner, std::shared_ptr<Buffer> memory,
              const CacheLayout& of_tokens)
      : pool(std::move(owner)), buffer(std::move(memory)), layout(of_tokens) {}

  const std::shared_ptr<DeviceTensorPool> pool;
  const std::shared_ptr<Buffer> buffer;
  const CacheLayout layout;
  base::CacheVersions versions;
};

/// While this lives, no step writes over the tokens of its version.
class CacheClaim {
 public:
  CacheClaim(std::shared_ptr<CacheMemory> memory, base::CacheVersions::Version version)
      : memory_(std::move(memory)), version_(version) {}
  ~CacheClaim() { memory_->versions.remove(version_); }
  CacheClaim(const CacheClaim&) = delete;
  CacheClaim& operator=(const CacheClaim&) = delete;

  const std::shared_ptr<CacheMemory>& memory() const { return memory_; }

  /// Each sequence has this many tokens in the memory.
  const Shape& ends() const { return *version_; }

 private:
  std::shared_ptr<CacheMemory> memory_;
  base::CacheVersions::Version version_;
};

/// The `hxr_buffer` of a present. A sequence is read as zeros from its end up to `length`.
class CacheTensor : public hxr_buffer {
 public:
  CacheTensor(const std::shared_ptr<CacheMemory>& memory, CachePart part, const Shape& ends,
              int64_t length);

  /// Returns null unless the buffer, which may be null, is a cache of this plugin.
  static const CacheTensor* from(const hxr_buffer* buffer);

  const CacheClaim& claim() const { return claim_; }
  CachePart part() const { return part_; }

 private:
  static hxr_status download(const hxr_buffer* buffer, void* elements);
  static hxr_status shorten(const hxr_buffer* buffer, int32_t axis, int64_t length,
                            const hxr_buffer** shorter);

  CacheClaim claim_;
  CachePart part_;
  int64_t length_;
};

/// Returns the tokens of the longest sequence.
int64_t longest_of(const Shape& ends);

/// Lays out the first `count` tokens of a dense tensor on the host as one part of a cache.
void pack_cache(const TensorView& dense, const CacheLayout& layout, CachePart part, int64_t count,
                std::byte* tokens);

/// Does the opposite, and writes zeros from each sequence's end on.
void unpack_cache(const std::byte* tokens, const CacheLayout& layout, CachePart part,
                  const Shape& ends, const TensorView& dense);

}  // namespace hexrun::gpu
