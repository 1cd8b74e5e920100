// Opens a driver's library at run time, so that the plugin loads on a machine that lacks it.
#pragma once

#include <dlfcn.h>

#include "hexrun/error.hpp"

namespace hexrun::gpu {

/// It is never closed: drivers keep threads and exit handlers.
class DriverLibrary {
 public:
  explicit DriverLibrary(const char* name)
      : name_(name), handle_(dlopen(name, RTLD_NOW | RTLD_LOCAL)) {
    if (handle_ == nullptr) {
      fail(HXR_ERROR_DEVICE, "no driver is installed: ", dlerror());
    }
  }

  template <class Function>
  Function find(const char* symbol) const {
    void* address = dlsym(handle_, symbol);
    if (address == nullptr) {
      fail(HXR_ERROR_DEVICE, name_, " is too old: it has no ", symbol);
    }
    return reinterpret_cast<Function>(address);
  }

 private:
  const char* name_;
  void* handle_;
};

}  // namespace hexrun::gpu
