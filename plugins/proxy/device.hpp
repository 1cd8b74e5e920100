// A device, its programs and their instances, as stand-ins for those in a worker. Each keeps what
// it was made from, so that a new worker can be given it again.
#pragma once

#include <set>

#include "hexrun/sdk/backend.hpp"
#include "proxy/graph_writer.hpp"
#include "proxy/worker.hpp"

namespace hexrun::isolation {

class Program;
class Instance;

class Device {
 public:
  using Program = isolation::Program;
  using Instance = isolation::Instance;

  Device(const hxr_target& target, const hxr_device_config& config);
  ~Device();

  void supports(sdk::Node node) const;
  const char* target() const { return blob_target_.c_str(); }
  const std::string& name() const { return name_; }

  /// A worker in which the device is open: the present one, or else a new one.
  std::shared_ptr<Worker> worker() const;

  /// The same, but it throws while a backend that finishes no run is left alone.
  std::shared_ptr<Worker> worker_for_request() const;
  void note_finished_run() const { fruitless_starts_ = 0; }

  Id new_id() const { return ++last_id_; }
  const std::shared_ptr<Services>& services() const { return services_; }

 private:
  using Clock = std::chrono::steady_clock;

  /// Call it with the lock. Returns the reply to the opening.
  Reader start_worker() const;

  Target target_;
  Writer opening_;
  std::string name_;
  std::string blob_target_;
  std::shared_ptr<Services> services_;
  mutable std::atomic<Id> last_id_ = 0;

  mutable std::mutex mutex_;
  mutable std::shared_ptr<Worker> worker_;
  mutable std::set<const hxr_op*> fatal_;  ///< A worker was lost when it was asked about these.
  mutable std::atomic<int> fruitless_starts_ = 0;  ///< For requests, since a run last finished.
  mutable Clock::time_point next_start_;
};

/// Something that a worker holds under an id, until this is destroyed.
class Remote {
 public:
  explicit Remote(Id given) : id(given) {}
  ~Remote();
  Remote(const Remote&) = delete;
  Remote& operator=(const Remote&) = delete;

  const Id id;
  std::weak_ptr<Worker> home;
};

/// A unit, as a reply has it.
struct Unit {
  std::string kernel;
  std::vector<const hxr_node*> nodes;
  uint64_t nanoseconds;
  std::optional<hxr_cycles> cycles;
};

class Program {
 public:
  Program(const Device& device, const sdk::Graph& partition,
          std::optional<sdk::BlobReader> blob = std::nullopt);

  std::vector<sdk::NamedUnit> named_units() const;

 private:
  friend class Instance;

  /// For a request: a worker that has compiled it.
  std::shared_ptr<Worker> worker() const;

  Reader compile_in(const std::shared_ptr<Worker>& worker) const;
  std::vector<Unit> read_units(Reader& reply) const;

  const Device& device_;
  WrittenGraph graph_;
  std::vector<sdk::Constant> constants_;                   ///< By their numbers.
  std::optional<std::vector<std::string_view>> sections_;  ///< Of its blob, if it has one.
  std::vector<Unit> named_units_;
  mutable std::mutex mutex_;
  mutable Remote remote_;
};

class Instance {
 public:
  Instance(const Program& program, sdk::Shapes shapes);

  static size_t scratch_bytes() { return 0; }
  void run(sdk::Call call);

 private:
  /// A worker that has instantiated it.
  std::shared_ptr<Worker> worker();

  const Program& program_;
  Remote remote_;
  Writer instantiation_;
};

}  // namespace hexrun::isolation
