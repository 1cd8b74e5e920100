// Opens a driver's library at run time, so that a plugin loads on a machine that lacks the driver.
#pragma once

#include <boost/dll/shared_library.hpp>

#include "hexrun/error.hpp"

namespace hexrun {

/// The library stays loaded after this object is gone, since drivers keep threads and exit
/// handlers. Every failure is an HXR_ERROR_DEVICE.
class DriverLibrary {
 public:
  /// `name` is a path, or a file name that the dynamic linker searches for.
  explicit DriverLibrary(std::string name) : name_(std::move(name)) {
    namespace load_mode = boost::dll::load_mode;
    const auto mode = load_mode::search_system_folders |
                      static_cast<load_mode::type>(RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    std::error_code failure;
    library_.load(name_, failure, mode);
    if (failure) {
      const char* reason = dlerror();  // Boost.DLL's own code does not say why.
      fail(HXR_ERROR_DEVICE, "no driver is installed: ", reason != nullptr ? reason : name_);
    }
  }

  bool has(const char* symbol) const { return library_.has(symbol); }

  template <class Signature>
  Signature* function(const char* symbol) const {
    if (!has(symbol)) {
      fail(HXR_ERROR_DEVICE, name_, " is too old: the function ", symbol, " is missing");
    }
    return &library_.get<Signature>(symbol);
  }

 private:
  std::string name_;
  boost::dll::shared_library library_;
};

}  // namespace hexrun
