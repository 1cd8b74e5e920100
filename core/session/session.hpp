// A compiled model, with its devices, its threads and its limits.
#pragma once

#include "hexrun/hexrun.h"
#include "session/bound_outputs.hpp"
#include "session/settings.hpp"
#include "session/variants.hpp"

namespace hexrun::core {

/// All that a caller asks of one run, besides its inputs.
struct RunRequest {
  RunContext context;           ///< Its token should have the session's deadline.
  bool keep_on_device = false;  ///< As HXR_RUN_KEEP_ON_DEVICE.
  std::vector<hxr_port> bound_outputs;
  const std::vector<bool>* states = nullptr;  ///< For a stream: which outputs it keeps for itself.
};

/// A run whose arguments have been checked. It borrows only the elements of their tensors.
struct CheckedRun {
  Feed feed;
  BoundOutputs bound;
  std::vector<OutputPlace> places;
  RunContext context;
};

class Session {
 public:
  Session(const Model& model, const SessionOptions& options);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  CheckedRun check(std::span<const hxr_tensor* const> inputs, const RunRequest& request) const;

  /// The outputs own their elements, unless they are bound. If its ticket does not block, the run
  /// leaves the thread that starts it at once.
  Task<std::vector<NamedTensor>> run(const CheckedRun& checked) const;

  /// Both of those, and the wait.
  std::vector<NamedTensor> run(std::span<const hxr_tensor* const> inputs,
                               const RunRequest& request) const;

  /// `method` is `Runner::explain` or `Runner::predict`. `inputs` may be empty.
  void describe(decltype(&Runner::explain) method, std::span<const hxr_tensor* const> inputs,
                RunObserver& observer) const;

  /// Runs once, and has the devices tune their partitions on the way. No time limit applies.
  void tune(std::span<const hxr_tensor* const> inputs, TuningObserver& observer,
            const CancellationToken& cancellation) const;

  /// Calls `work` so that what it allocates counts against the memory limit.
  void within_limits(const std::function<void()>& work) const;

  /// As `hxr_session_allocate`.
  Tensor allocate(const Tensor& type) const;

  /// As far as they are known at load. One that only a run gives is absent.
  Tensors output_types() const;

  const Ports& ports() const { return *ports_; }
  size_t threads() const { return host_->num_threads(); }
  uint64_t timeout_ms() const { return timeout_ms_; }

 private:
  Task<Tensors> run_or_free_scratch(const Runner& runner, const CheckedRun& checked) const;
  std::vector<NamedTensor> finish(Tensors results, const CheckedRun& checked) const;

  /// Adds to a failure the limit that was met, or the shapes that were fed.
  Error with_hint(const Error& error, const Feed& feed,
                  const CancellationToken& cancellation) const;

  DeviceRequest devices_;
  size_t memory_limit_;
  uint64_t timeout_ms_;
  std::shared_ptr<Host> host_;
  std::unique_ptr<const Ports> ports_;
  std::unique_ptr<const Variants> variants_;

  /// Runs beyond those that keep the devices busy wait here, where they hold no memory.
  std::unique_ptr<RunQueue> intake_;
};

}  // namespace hexrun::core
