// A message is its size and then its bytes.
#include "proxy/wire/channel.hpp"

#include <poll.h>
#include <sched.h>
#include <sys/socket.h>

#include <array>
#include <chrono>
#include <cstring>

namespace hexrun::isolation {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kWatchMilliseconds = 10;

/// To wake a core that has gone idle costs more than all else in a small call, so a reader first
/// stays awake for about that long.
constexpr std::chrono::microseconds kSpin(50);

/// A message of one byte, with room for a descriptor.
struct Envelope : msghdr {
  Envelope() : msghdr{} {
    msg_iov = &content;
    msg_iovlen = 1;
    msg_control = room.data();
    msg_controllen = room.size();
  }

  char byte = 0;
  iovec content{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> room{};
};

}  // namespace

Descriptor Channel::connect() {
  std::array<int, 2> ends{};
  require_system(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0,
                 "make a socket");
  socket_ = Descriptor(ends[0]);
  return Descriptor(ends[1]);
}

size_t Channel::settle(ssize_t result, int16_t event, const Watch& watch) const {
  if (result > 0) {
    return result;
  }
  if (result == 0 || (errno != EAGAIN && errno != EINTR)) {
    throw Closed();
  }
  pollfd waiting{socket_.get(), event, 0};
  if (poll(&waiting, 1, watch ? kWatchMilliseconds : -1) <= 0 && watch) {
    watch();
  }
  return 0;
}

void Channel::send(std::string_view message, const Watch& watch) const {
  size_t size = message.size();
  std::array<iovec, 2> parts{{{&size, sizeof size}, {const_cast<char*>(message.data()), size}}};
  const msghdr both{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  while (parts[0].iov_len + parts[1].iov_len > 0) {
    size_t sent =
        settle(sendmsg(socket_.get(), &both, MSG_DONTWAIT | MSG_NOSIGNAL), POLLOUT, watch);
    for (iovec& part : parts) {
      const size_t taken = std::min(sent, part.iov_len);
      part = {static_cast<char*>(part.iov_base) + taken, part.iov_len - taken};
      sent -= taken;
    }
  }
}

void Channel::read(std::span<char> bytes, const Watch& watch, int flags) const {
  const Clock::time_point bedtime = Clock::now() + kSpin;
  while (!bytes.empty()) {
    const ssize_t result = recv(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | flags);
    if (result < 0 && Clock::now() < bedtime) {
      sched_yield();
    } else {
      bytes = bytes.subspan(settle(result, POLLIN, watch));
    }
  }
}

void Channel::await_message(const Watch& watch) const {
  char first = 0;
  read({&first, 1}, watch, MSG_PEEK);
}

std::string Channel::receive(const Watch& watch) const {
  size_t size = 0;
  read({reinterpret_cast<char*>(&size), sizeof size}, watch);
  // It grows as its bytes come, so that a damaged size takes no memory.
  constexpr size_t kPiece = size_t{1} << 20;
  std::string message;
  while (message.size() < size) {
    const size_t done = message.size();
    message.resize(done + std::min(size - done, kPiece));
    read(std::span(message).subspan(done), watch);
  }
  return message;
}

void Channel::receive_into(std::span<char> message) const {
  size_t size = 0;
  read({reinterpret_cast<char*>(&size), sizeof size}, {});
  if (size != message.size()) {
    throw Closed();
  }
  read(message, {});
}

void Channel::send_descriptor(const Descriptor& descriptor) const {
  const int number = descriptor.get();
  Envelope envelope;
  cmsghdr* header = CMSG_FIRSTHDR(&envelope);
  *header = {
      .cmsg_len = CMSG_LEN(sizeof number), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(CMSG_DATA(header), &number, sizeof number);
  if (sendmsg(socket_.get(), &envelope, MSG_DONTWAIT | MSG_NOSIGNAL) != 1) {
    throw Closed();
  }
}

Descriptor Channel::receive_descriptor() const {
  Envelope envelope;
  if (TEMP_FAILURE_RETRY(recvmsg(socket_.get(), &envelope, MSG_CMSG_CLOEXEC)) != 1 ||
      CMSG_FIRSTHDR(&envelope) == nullptr) {
    throw Closed();
  }
  int number = -1;
  std::memcpy(&number, CMSG_DATA(CMSG_FIRSTHDR(&envelope)), sizeof number);
  return Descriptor(number);
}

void Channel::shut_down() const { shutdown(socket_.get(), SHUT_RDWR); }

}  // namespace hexrun::isolation
