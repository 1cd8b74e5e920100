// One end of a pair of local sockets, which carries whole messages and descriptors.
#pragma once

#include <functional>

#include "proxy/wire/descriptor.hpp"

namespace hexrun::isolation {

/// The other end is gone.
struct Closed : std::exception {};

/// Every function throws Closed. Only one thread at a time may use a channel.
class Channel {
 public:
  /// Is called every few milliseconds of a wait, and may throw to end it.
  using Watch = std::function<void()>;

  explicit Channel(Descriptor socket = Descriptor()) : socket_(std::move(socket)) {}

  /// Connects this channel, and gives the other end.
  Descriptor connect();

  void send(std::string_view message, const Watch& watch = {}) const;
  std::string receive(const Watch& watch = {}) const;

  /// Waits until `receive` has something to read. If `watch` throws, nothing has been taken.
  void await_message(const Watch& watch) const;

  /// For a message whose size is known.
  void receive_into(std::span<char> message) const;

  void send_descriptor(const Descriptor& descriptor) const;
  Descriptor receive_descriptor() const;

  /// Ends every wait on it. Any thread may call it.
  void shut_down() const;

 private:
  void read(std::span<char> bytes, const Watch& watch, int flags = 0) const;

  /// After a transfer that moved `result` bytes, or failed: gives the count, or waits and gives 0.
  size_t settle(ssize_t result, int16_t event, const Watch& watch) const;

  Descriptor socket_;
};

}  // namespace hexrun::isolation
