// The socket that the server listens on.
#pragma once

#include <cstdint>
#include <string>

namespace hexrun::serve {

/// Returns a socket that does not block, which the caller owns. Throws HXR_ERROR_USAGE.
int listen_on(const std::string& host, uint16_t port);

std::string url_of(int listener);

}  // namespace hexrun::serve
