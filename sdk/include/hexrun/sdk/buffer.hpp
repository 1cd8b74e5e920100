// A tensor that stays in a device's memory. `hxr_buffer` has the contract.
#pragma once

#include "hexrun/sdk/call.hpp"

namespace hexrun::sdk {

/// A subclass owns the memory, and says how to read it. It may outlive its device.
class DeviceBuffer : public hxr_buffer {
 public:
  DeviceBuffer(std::string device_name, size_t size)
      : hxr_buffer{.struct_size = sizeof(hxr_buffer), .bytes = size},
        device_name_(std::move(device_name)) {
    device = device_name_.c_str();
    read = [](const hxr_buffer* self, void* elements) {
      return guard([&] { static_cast<const DeviceBuffer*>(self)->copy_to(elements); });
    };
    release = [](const hxr_buffer* self) { delete static_cast<const DeviceBuffer*>(self); };
  }

  virtual ~DeviceBuffer() = default;

  DeviceBuffer(const DeviceBuffer&) = delete;
  DeviceBuffer& operator=(const DeviceBuffer&) = delete;

  virtual void copy_to(void* elements) const = 0;

 private:
  std::string device_name_;
};

/// Gives the host an output for which `call.may_keep` holds.
inline void keep(Call call, size_t output, std::unique_ptr<const DeviceBuffer> buffer) {
  call.get()->keep(call.get(), output, buffer.release());
}

}  // namespace hexrun::sdk
