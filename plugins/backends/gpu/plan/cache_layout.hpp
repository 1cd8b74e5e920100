// How a KV cache lies in device memory: as fp32 [tokens, batch, heads, key and value].
//
// The tokens are outermost, so no stride depends on the capacity, and a prefix is one range of
// bytes. Keys and values share the memory, so that one dispatch appends both.
#pragma once

#include "gpu/plan/shader_args.hpp"
#include "hexrun/base/window.hpp"

namespace hexrun::gpu {

enum CachePart : uint8_t { kKeys, kValues, kNumCacheParts };

struct CacheLayout {
  /// The channel at which a part starts. Each part is padded with zeros to whole vec4s.
  int64_t start_of(CachePart part) const { return part == kKeys ? 0 : padded_size(kKeys); }

  int64_t padded_size(CachePart part) const { return 4 * base::divide_up(sizes[part], 4); }
  int64_t channels() const { return padded_size(kKeys) + padded_size(kValues); }
  size_t token_bytes() const { return batch * heads * channels() * sizeof(float); }

  /// Returns the shape that the model gives a part.
  Shape shape_of(CachePart part, int64_t tokens) const {
    return {batch, heads, tokens, sizes[part]};
  }

  /// Returns a view of [batch, heads, tokens, channels].
  View view(size_t buffer, int64_t tokens) const {
    return View::dense(buffer, Shape{batch, heads, tokens, channels()}, {2, 0, 1, 3});
  }

  bool operator==(const CacheLayout&) const = default;

  hxr_dtype dtype;  ///< That of the model's cache, which may have 16 bits.
  int64_t batch;
  int64_t heads;
  std::array<int64_t, kNumCacheParts> sizes;
};

}  // namespace hexrun::gpu
