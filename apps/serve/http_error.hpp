// A failure that has an HTTP status of its own.
#pragma once

#include <stdexcept>

#include "hexrun/error.hpp"

namespace hexrun::serve {

class HttpError : public std::runtime_error {
 public:
  template <class... Parts>
  explicit HttpError(unsigned status, const Parts&... parts)
      : std::runtime_error(text(parts...)), status_(status) {}

  unsigned status() const { return status_; }

 private:
  unsigned status_;
};

inline void check_body_size(size_t bytes, size_t limit) {
  if (bytes > limit) {
    throw HttpError(413, "the body is over ", limit, " bytes; see --max-body-mb");
  }
}

}  // namespace hexrun::serve
