#include "gpu/runtime/engine.hpp"

namespace hexrun::gpu {

std::shared_ptr<Engine> Engine::shared(const std::string& device,
                                       const std::function<std::shared_ptr<Engine>()>& open) {
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<Engine>> engines;
  const std::lock_guard lock(mutex);
  std::shared_ptr<Engine> engine = engines[device].lock();
  if (!engine || engine->is_lost_) {
    engines[device] = engine = open();
  }
  return engine;
}

std::unique_ptr<Buffer> Engine::allocate(size_t bytes, Memory memory) {
  if (bytes > limits_.allocation_bytes) {
    fail(HXR_ERROR_MEMORY, "it needs a block of ", bytes, " bytes, and its largest is ",
         limits_.allocation_bytes);
  }
  bytes = std::max(bytes, kAlignment);
  auto buffer =
      in_context([&] { return new_buffer(bytes, memory); }, "cannot allocate ", bytes, " bytes");
  buffer->bytes = bytes;
  return buffer;
}

const Pipeline& Engine::pipeline(const std::string& kernel, const sdk::Cache& cache) {
  const std::lock_guard lock(mutex_);
  std::unique_ptr<Pipeline>& pipeline = pipelines_[kernel];
  if (pipeline) {
    return *pipeline;
  }
  const auto found = std::ranges::find(kernels_, kernel, &KernelCode::name);
  if (found == kernels_.end()) {
    fail(HXR_ERROR_INTERNAL, "the kernel '", kernel, "' was not built");
  }
  const std::string key = text(identity_, found->code());
  const std::string cached = cache.load(key);
  std::string binary = cached;
  pipeline = in_context([&] { return new_pipeline(found->code(), binary); },
                        "cannot compile the kernel '", kernel, "'");
  if (binary != cached) {
    cache.store(key, binary);
  }
  return *pipeline;
}

}  // namespace hexrun::gpu
