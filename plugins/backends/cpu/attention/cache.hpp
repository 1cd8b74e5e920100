// The keys or the values of a KV cache, as a buffer that a stream keeps from step to step.
//
// The memory is [batch, heads, capacity, size], in fp32. A step adds its tokens at the end, and
// gives a longer buffer of the same memory. `base::CacheVersions` says when it may.
#pragma once

#include "common/kv_cache.hpp"
#include "cpu/attention/heads.hpp"

namespace hexrun::cpu {

class CacheBuffer : public hxr_buffer {
 public:
  /// Returns the present, of that type, with the past in place and room for the new tokens. `past`
  /// may be null, a dense tensor, or a buffer of this backend.
  static std::unique_ptr<CacheBuffer> extend(const std::string& device, const hxr_tensor* past,
                                             const TensorView& present,
                                             const base::CacheStep& step);

  ~CacheBuffer();
  CacheBuffer(const CacheBuffer&) = delete;
  CacheBuffer& operator=(const CacheBuffer&) = delete;

  /// They stay valid while `owner` lives, even if another step moves the memory.
  struct Rows {
    Heads<float> heads;
    std::shared_ptr<float> owner;
  };

  Rows rows() const;

 private:
  struct Memory;

  CacheBuffer(std::shared_ptr<Memory> memory, base::CacheVersions::Version version, int64_t length);

  static const CacheBuffer* of(const hxr_tensor* tensor);
  static hxr_status read_elements(const hxr_buffer* buffer, void* elements);
  static hxr_status cut_tokens(const hxr_buffer* buffer, int32_t axis, int64_t length,
                               const hxr_buffer** shorter);

  friend void copy_past(const hxr_tensor* past, Dims shape, Dims starts, const Heads<float>& to);

  std::shared_ptr<Memory> memory_;
  base::CacheVersions::Version version_;
  int64_t length_;
};

/// Writes the first `starts[i]` tokens of each sequence i of a past. `shape` is the present's.
void copy_past(const hxr_tensor* past, Dims shape, Dims starts, const Heads<float>& to);

}  // namespace hexrun::cpu
