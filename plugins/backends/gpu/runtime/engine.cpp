#include "gpu/runtime/engine.hpp"

namespace hexrun::gpu {

std::shared_ptr<Engine> Engine::shared(const std::string& device,
                                       const std::function<std::shared_ptr<Engine>()>& open) {
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<Engine>> engines;
  const std::lock_guard lock(mutex);
  std::shared_ptr<Engine> engine = engines[device].lock();
  if (!engine || engine->is_lost()) {
    engine = open();
    engines[device] = engine;
  }
  return engine;
}

std::unique_ptr<Buffer> Engine::allocate(size_t bytes, Memory memory) {
  if (bytes > limits_.max_allocation_bytes) {
    fail(HXR_ERROR_MEMORY, "a buffer of ", bytes, " bytes is needed, but the device allocates at ",
         "most ", limits_.max_allocation_bytes, " at once");
  }
  bytes = std::max(bytes, kAlignment);
  auto buffer =
      in_context([&] { return create_buffer(bytes, memory); }, "cannot allocate ", bytes, " bytes");
  buffer->bytes = bytes;
  return buffer;
}

const Pipeline& Engine::pipeline(const std::string& shader, const sdk::Cache& cache) {
  const std::lock_guard lock(pipelines_mutex_);
  std::unique_ptr<Pipeline>& pipeline = pipelines_[shader];
  if (pipeline) {
    return *pipeline;
  }
  const auto found = std::ranges::find(shaders_, shader, &ShaderCode::name);
  if (found == shaders_.end()) {
    fail(HXR_ERROR_INTERNAL, "the shader '", shader, "' was not built into the plugin");
  }
  const std::string key = text(identity_, found->code);
  const std::string cached = cache.load(key);
  std::string binary = cached;
  pipeline = in_context([&] { return create_pipeline(found->code, binary); },
                        "cannot compile the shader '", shader, "'");
  if (binary != cached) {
    cache.store(key, binary);
  }
  return *pipeline;
}

}  // namespace hexrun::gpu
