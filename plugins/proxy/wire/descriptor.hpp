// A file descriptor that closes itself.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <system_error>
#include <utility>

#include "hexrun/error.hpp"

namespace hexrun::isolation {

/// Throws with `errno`, unless the system did what `purpose` says.
inline void require_system(bool succeeded, const char* purpose) {
  if (!succeeded) {
    fail(HXR_ERROR_DEVICE, "cannot ", purpose, ": ", std::generic_category().message(errno));
  }
}

class Descriptor {
 public:
  /// In a process with no stderr, it must not become the place where notices go.
  explicit Descriptor(int number = -1) : number_(number) {
    if (number >= 0 && number <= STDERR_FILENO) {
      number_ = fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
      close(number);
    }
  }

  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}

  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }

  ~Descriptor() {
    if (number_ >= 0) {
      close(number_);
    }
  }

  int get() const { return number_; }

 private:
  int number_;
};

}  // namespace hexrun::isolation
