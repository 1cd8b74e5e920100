#include "gpu/runtime/program.hpp"

namespace hexrun::gpu {
namespace {

/// The weights pass through one staging buffer in turn, so the host holds one tensor at a time.
std::vector<std::unique_ptr<Buffer>> upload_weights(Engine& engine, const WeightLayout& layout) {
  std::vector<std::unique_ptr<Buffer>> blocks;
  for (const size_t bytes : layout.block_bytes()) {
    blocks.push_back(engine.allocate(bytes, Memory::kDevice));
  }
  if (blocks.empty()) {
    return blocks;
  }
  const auto staging = engine.allocate(layout.largest_bytes(), Memory::kStaging);
  const auto commands = engine.record({}, false);
  for (const auto& [id, weight] : layout.weights()) {
    pack_weight(weight.value.load(), weight.order, weight.storage, staging->mapped);
    const Copy upload{.from = {staging.get(), 0, weight.bytes},
                      .to = {blocks[weight.block].get(), weight.offset, weight.bytes}};
    commands->submit({&upload, 1}, {});
  }
  return blocks;
}

}  // namespace

Program::Program(const Device& owner, const sdk::Graph& graph)
    : device(owner),
      partition(graph, owner.options),
      weight_blocks(upload_weights(*owner.engine, partition.weights())) {
  for (const std::string_view shader : partition.shaders()) {
    const std::string variant = text(shader, device.options.fp16 ? "_f16" : "");
    pipelines[shader] = &device.engine->pipeline(variant, device.cache);
  }
}

}  // namespace hexrun::gpu
