#include "proxy/services.hpp"

namespace hexrun::isolation {

Services::Loan::Loan(Services& services, Id graph, Constants constants)
    : services_(services), graph_(graph) {
  const std::lock_guard lock(services_.mutex_);
  services_.loans_[graph] = std::move(constants);
}

Services::Loan::~Loan() {
  const std::lock_guard lock(services_.mutex_);
  services_.loans_.erase(graph_);
}

std::optional<sdk::Constant> Services::answer(Reader& request, Writer& reply) {
  const auto service = request.get<Service>();
  if (service == Service::kNotice) {
    sdk::notice(request.bytes());
  } else if (service == Service::kConstant) {
    const std::lock_guard lock(mutex_);
    const Constants& constants = loans_.at(request.get<Id>());
    return constants(request.count());
  } else if (cache_ == nullptr) {
    fail(HXR_ERROR_INTERNAL, "there is no cache before a device is open");
  } else if (service == Service::kLoad) {
    const hxr_bytes_sink sink = [](void* context, const void* bytes, size_t size) {
      sdk::guard([&] {
        *static_cast<std::optional<std::string>*>(context) =
            std::string(static_cast<const char*>(bytes), size);
      });
    };
    const std::string_view key = request.bytes();
    std::optional<std::string> entry;
    cache_->load(cache_, key.data(), key.size(), sink, &entry);
    reply.put(entry.has_value(), entry.value_or(""));
  } else {
    const std::string_view key = request.bytes();
    const std::string_view entry = request.bytes();
    cache_->store(cache_, key.data(), key.size(), entry.data(), entry.size());
  }
  return std::nullopt;
}

// A worker that asks for what does not exist is cut off, and then ends.
void Services::serve(const Channel& channel) noexcept {
  sdk::guard([&] {
    while (true) {
      Reader request(channel.receive());
      std::optional<sdk::Constant> constant;
      channel.send(reply_from([&](Writer& reply) { constant = answer(request, reply); }).bytes());
      if (constant) {
        channel.send(bytes_of(*constant));
      }
    }
  });
  channel.shut_down();
}

}  // namespace hexrun::isolation
