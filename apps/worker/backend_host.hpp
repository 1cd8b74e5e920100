// Hosts one device of one backend, and does what the proxy's requests say.
#pragma once

#include "base/threads.hpp"
#include "loader/backend.hpp"
#include "proxy/wire/shared_memory.hpp"
#include "worker/graph_reader.hpp"

namespace hexrun::isolation {

class BackendHost {
 public:
  BackendHost(size_t threads, const std::string& backend, std::vector<std::filesystem::path> files,
              const HostLink& link);

  /// Answers a lane until it closes. Each lane has a thread for this.
  void serve(const Channel& channel, SharedMemory& memory);

 private:
  struct Program;
  struct Instance;
  struct Lane;

  void answer(Reader& request, Writer& reply, Lane& lane);
  void enumerate(Writer& reply) const;
  void open(Reader& request, Writer& reply);
  void close();
  void supports(Reader& request) const;
  void compile(Reader& request, Writer& reply);
  void instantiate(Reader& request);
  void run(Reader& request, Writer& reply, Lane& lane);
  void read(Reader& request, Writer& reply);

  /// Maps a lane's memory, and keeps it pinned if the backend can do that.
  std::byte* map(SharedMemory& memory, size_t bytes);

  /// A null object removes the id. The old object is destroyed without the lock.
  void keep(Id id, std::shared_ptr<const void> object);

  template <class Object>
  std::shared_ptr<const Object> find(Id id);

  const HostLink& link_;
  core::ThreadArena threads_;
  core::Registry registry_;
  std::optional<core::Backend> backend_;
  std::shared_ptr<hxr_device> device_;
  bool device_waits_ = false;
  bool keeps_tensors_ = false;

  std::mutex mutex_;
  std::map<Id, std::shared_ptr<const void>> objects_;
  std::map<const SharedMemory*, std::shared_ptr<void>> pins_;
};

}  // namespace hexrun::isolation
