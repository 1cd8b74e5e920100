// What a worker may ask of the host: notices, the cache, and constants.
#pragma once

#include <map>
#include <mutex>

#include "hexrun/sdk/graph.hpp"
#include "proxy/wire/channel.hpp"
#include "proxy/wire/message.hpp"
#include "proxy/wire/protocol.hpp"

namespace hexrun::isolation {

class Services {
 public:
  /// Gives a graph's constant, by its number.
  using Constants = std::function<sdk::Constant(size_t)>;

  /// While it lives, workers can load a graph's constants.
  class Loan {
   public:
    Loan(Services& services, Id graph, Constants constants);
    ~Loan();
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;

   private:
    Services& services_;
    Id graph_;
  };

  /// Only a worker that opens no device can do without a cache.
  explicit Services(const hxr_cache* cache = nullptr) : cache_(cache) {}

  /// Answers one worker until its channel closes.
  void serve(const Channel& channel) noexcept;

 private:
  /// Gives the constant that was asked for, if any.
  std::optional<sdk::Constant> answer(Reader& request, Writer& reply);

  const hxr_cache* cache_;
  std::mutex mutex_;
  std::map<Id, Constants> loans_;
};

}  // namespace hexrun::isolation
