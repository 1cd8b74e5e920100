// The worker's way to the real host's notices, cache and constants. Any thread may use it.
#pragma once

#include <mutex>

#include "hexrun/abi/device.h"
#include "ir/tensor.hpp"
#include "proxy/wire/channel.hpp"
#include "proxy/wire/message.hpp"
#include "proxy/wire/protocol.hpp"

namespace hexrun::isolation {

class HostLink : public hxr_cache {
 public:
  /// From now on it takes the process's notices, so it must never be destroyed.
  explicit HostLink(Descriptor socket);

  core::Tensor load_constant(Id graph, size_t number, const core::Tensor& type) const;

 private:
  /// Ends the process if the host has gone. `elements` takes the message after the reply.
  Reader ask(const Writer& request, const core::Tensor* elements = nullptr) const;

  static void load_entry(const hxr_cache* cache, const void* key, size_t key_size,
                         hxr_bytes_sink sink, void* context);
  static void store_entry(const hxr_cache* cache, const void* key, size_t key_size,
                          const void* bytes, size_t size);

  Channel channel_;
  mutable std::mutex mutex_;
};

}  // namespace hexrun::isolation
