// A tensor that stays on a device in a worker. It keeps that worker, and is lost with it.
#pragma once

#include "hexrun/sdk/buffer.hpp"
#include "proxy/device.hpp"

namespace hexrun::isolation {

class RemoteBuffer : public sdk::DeviceBuffer {
 public:
  RemoteBuffer(const Device& owner, std::shared_ptr<Worker> worker, Id id, size_t size)
      : DeviceBuffer(owner.name(), size),
        services_(owner.services()),
        worker_(std::move(worker)),
        remote_(id) {
    remote_.home = worker_;
    read = download;
  }

  /// Returns 0 unless the buffer, which may be null, is in that worker.
  static Id id_in(const Worker& worker, const hxr_buffer* buffer) {
    const auto* own = buffer != nullptr && buffer->read == download
                          ? static_cast<const RemoteBuffer*>(buffer)
                          : nullptr;
    return own != nullptr && own->worker_.get() == &worker ? own->remote_.id : 0;
  }

  void copy_to(void* elements) const override {
    Reader reply = in_context([&] { return worker_->ask(Writer(Request::kRead, remote_.id)); },
                              "a tensor that stayed on '", device, "' is lost");
    reply.bytes().copy(static_cast<char*>(elements), bytes);
  }

 private:
  static hxr_status download(const hxr_buffer* buffer, void* elements) {
    return sdk::guard([&] { static_cast<const RemoteBuffer*>(buffer)->copy_to(elements); });
  }

  std::shared_ptr<Services> services_;  ///< The worker needs them.
  std::shared_ptr<Worker> worker_;
  Remote remote_;
};

}  // namespace hexrun::isolation
