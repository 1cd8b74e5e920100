#include "serve/listener.hpp"

#include <netdb.h>
#include <unistd.h>

#include <array>
#include <memory>
#include <system_error>

#include "lib/text/parsing.hpp"

namespace hexrun::serve {

int listen_on(const std::string& host, uint16_t port) {
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int failure = getaddrinfo(host.c_str(), text(port).c_str(), &wanted, &found);
  usage_if(failure != 0, gai_strerror(failure));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> address(found, freeaddrinfo);
  const int listener = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  const int yes = 1;
  if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0 ||
      bind(listener, address->ai_addr, address->ai_addrlen) != 0 ||
      listen(listener, SOMAXCONN) != 0) {
    const std::string reason = std::generic_category().message(errno);
    close(listener);
    fail(HXR_ERROR_USAGE, reason);
  }
  return listener;
}

std::string url_of(int listener) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size);
  getnameinfo(reinterpret_cast<sockaddr*>(&address), size, host.data(), host.size(), port.data(),
              port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  const bool needs_brackets = address.ss_family == AF_INET6;
  return text("http://", needs_brackets ? text("[", host.data(), "]") : host.data(), ":",
              port.data());
}

}  // namespace hexrun::serve
