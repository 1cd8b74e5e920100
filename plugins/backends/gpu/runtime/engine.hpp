// The interface between the GPU backend and an API: buffers, pipelines, commands and streams.
// Vulkan and OpenCL each implement it, and nothing else in the backend knows which of them is in
// use.
#pragma once

#include <atomic>
#include <mutex>

#include "gpu/runtime/specialization.hpp"
#include "gpu/runtime/stream.hpp"
#include "hexrun/sdk/backend.hpp"

namespace hexrun::gpu {

/// The HXR_DEVICE_* flags that every GPU has.
inline constexpr uint32_t kDeviceFlags =
    HXR_DEVICE_GPU | HXR_DEVICE_GROWS_CACHES | HXR_DEVICE_OWN_MEMORY | HXR_DEVICE_WAITS;

/// One run computes while the next is copied in and the last is copied out.
inline constexpr uint64_t kQueueDepth = 3;

/// What became of a variant.
struct Compilation {
  std::unique_ptr<Pipeline> pipeline;  ///< This is null if the driver refused it.
  std::string refusal;
  mutable std::atomic<bool> was_reported = false;  ///< The user has been told of the refusal.
};

/// One open device, which all the sessions of a process share. Any thread may use it.
///
/// Running out of memory is an HXR_ERROR_MEMORY, a shader that the driver refuses is an
/// HXR_ERROR_UNSUPPORTED, and any other failure of the driver is an HXR_ERROR_DEVICE.
class Engine {
 public:
  /// Returns the engine of the named device. Calls `open` if there is none, or if it has been lost.
  static std::shared_ptr<Engine> shared(const std::string& device,
                                        const std::function<std::shared_ptr<Engine>()>& open);

  virtual ~Engine() = default;

  const Limits& limits() const { return limits_; }

  /// This tells the device and its driver from all others, in a key of the disk cache.
  const std::string& identity() const { return identity_; }

  /// Returns whether the device can time its dispatches.
  virtual bool has_clock() const = 0;

  /// Returns whether `Stream::copy` overlaps more with other streams than a submission's copies do.
  virtual bool has_copy_queue() const = 0;

  /// Returns the Features that the device has, but that no shader of this plugin was built with.
  uint32_t unbuilt_features() const { return unbuilt_features_; }

  std::unique_ptr<Buffer> allocate(size_t bytes, Memory memory);

  /// Returns an outcome for each variant, which lives as long as the engine. Those that are new are
  /// compiled in parallel, unless the disk cache has the driver's binary for them.
  std::vector<const Compilation*> compile(std::span<const Variant> variants,
                                          const sdk::Cache& cache);

  /// The buffers that the dispatches bind must exist whenever the list is submitted. A timed list
  /// needs a clock, and a timed stream.
  virtual std::unique_ptr<CommandList> record(std::span<const Piece> pieces, bool is_timed) = 0;

  virtual std::unique_ptr<Stream> create_stream(bool is_timed) = 0;

  /// After this, the next session opens the device anew.
  void mark_lost() { is_lost_ = true; }
  bool is_lost() const { return is_lost_; }

 protected:
  /// The features of `limits` are cut down to those that the shaders were built with.
  Engine(const Limits& limits, std::span<const ShaderCode> shaders, std::string identity);

  virtual std::unique_ptr<Buffer> create_buffer(size_t bytes, Memory memory) = 0;

  /// On entry `binary` is what the disk cache holds, which may be nothing. On return it is what the
  /// cache should hold. Several threads may call this at once.
  virtual std::unique_ptr<Pipeline> create_pipeline(const ShaderCode& shader,
                                                    const Variant& variant,
                                                    std::string& binary) = 0;

  /// A derived class calls this in its destructor, while its device is still open.
  void release_pipelines() { pipelines_.clear(); }

 private:
  /// Two variants are the same to a driver if they agree in their build and in its constants.
  using PipelineKey = std::pair<const ShaderCode*, std::vector<int32_t>>;

  struct PipelineSlot {
    std::mutex mutex;  ///< The thread that compiles holds this, so that no other one does so too.
    std::atomic<bool> is_done = false;
    Compilation outcome;
  };

  void compile_into(PipelineSlot& slot, const Variant& variant, const sdk::Cache& cache);

  Limits limits_;
  uint32_t unbuilt_features_;
  std::span<const ShaderCode> shaders_;
  std::string identity_;
  std::atomic<bool> is_lost_ = false;

  std::mutex pipelines_mutex_;
  std::map<PipelineKey, PipelineSlot> pipelines_;
};

}  // namespace hexrun::gpu
