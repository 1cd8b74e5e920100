#include "worker/host_link.hpp"

#include "base/boundary.hpp"
#include "base/log.hpp"

namespace hexrun::isolation {
namespace {

std::string_view as_text(const void* bytes, size_t size) {
  return {static_cast<const char*>(bytes), size};
}

}  // namespace

HostLink::HostLink(Descriptor socket)
    : hxr_cache{sizeof(hxr_cache), load_entry, store_entry}, channel_(std::move(socket)) {
  const hxr_notice_sink pass_on = [](void* self, const char* message) {
    core::guard([&] { static_cast<HostLink*>(self)->ask(Writer(Service::kNotice, message)); });
  };
  core::set_notice_sink(pass_on, this);
}

Reader HostLink::ask(const Writer& request, const core::Tensor* elements) const {
  try {
    const std::lock_guard lock(mutex_);
    channel_.send(request.bytes());
    Reader reply = open_reply(channel_.receive());
    if (elements != nullptr) {
      channel_.receive_into({static_cast<char*>(elements->data), elements->bytes()});
    }
    return reply;
  } catch (const Closed&) {
    _exit(EXIT_FAILURE);
  }
}

core::Tensor HostLink::load_constant(Id graph, size_t number, const core::Tensor& type) const {
  core::Tensor elements = type.allocated();
  ask(Writer(Service::kConstant, graph, number), &elements);
  return elements;
}

void HostLink::load_entry(const hxr_cache* cache, const void* key, size_t key_size,
                          hxr_bytes_sink sink, void* context) {
  core::guard([&] {
    const auto& self = *static_cast<const HostLink*>(cache);
    if (Reader reply = self.ask(Writer(Service::kLoad, as_text(key, key_size))); reply.flag()) {
      const std::string_view entry = reply.bytes();
      sink(context, entry.data(), entry.size());
    }
  });
}

void HostLink::store_entry(const hxr_cache* cache, const void* key, size_t key_size,
                           const void* bytes, size_t size) {
  core::guard([&] {
    const auto& self = *static_cast<const HostLink*>(cache);
    self.ask(Writer(Service::kStore, as_text(key, key_size), as_text(bytes, size)));
  });
}

}  // namespace hexrun::isolation
