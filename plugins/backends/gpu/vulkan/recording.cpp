// A plan's dispatches as a command buffer that is recorded once. The copies around it change from
// run to run, so they have two small command buffers of their own, in the same submission.
#include <ranges>

#include "gpu/vulkan/engine.hpp"

namespace hexrun::vulkan {
namespace {

const Buffer& buffer_of(const gpu::Region& region) {
  return static_cast<const Buffer&>(*region.buffer);
}

/// What the stages `from` have written is seen by the stages `to`.
void barrier(VkCommandBuffer commands, VkPipelineStageFlags from, VkPipelineStageFlags to) {
  const VkMemoryBarrier all{
      .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
      .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
      .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
  vk().CmdPipelineBarrier(commands, from, to, 0, 1, &all, 0, nullptr, 0, nullptr);
}

constexpr VkPipelineStageFlags kCompute = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
constexpr VkPipelineStageFlags kTransfer = VK_PIPELINE_STAGE_TRANSFER_BIT;

class Recording : public gpu::Recording {
 public:
  Recording(Engine& engine, std::span<const gpu::Dispatch> dispatches, bool timed)
      : engine_(engine), device_(engine.device()), num_stamps_(dispatches.size() + 3) {
    const VkCommandPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                       .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                       .queueFamilyIndex = engine.adapter.queue_family};
    pool_ =
        make(device_, vk().CreateCommandPool, vk().DestroyCommandPool, pool, "vkCreateCommandPool");
    const VkCommandBufferAllocateInfo buffers{
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
        .commandPool = pool_.get(),
        .commandBufferCount = kParts};
    check(vk().AllocateCommandBuffers(device_, &buffers, commands_.data()),
          "vkAllocateCommandBuffers");
    fence_ = make(device_, vk().CreateFence, vk().DestroyFence,
                  VkFenceCreateInfo{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, "vkCreateFence");
    if (timed && engine.adapter.timestamp_bits > 0) {
      const VkQueryPoolCreateInfo stamps{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                         .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                         .queryCount = num_stamps_};
      stamps_ =
          make(device_, vk().CreateQueryPool, vk().DestroyQueryPool, stamps, "vkCreateQueryPool");
    }
    record_dispatches(dispatches);
  }

  std::vector<uint64_t> run(std::span<const gpu::Copy> before,
                            std::span<const gpu::Copy> after) override {
    record(commands_[kBefore], [&](VkCommandBuffer commands) {
      barrier(commands, kCompute | kTransfer, kCompute | kTransfer);
      if (stamps_) {
        vk().CmdResetQueryPool(commands, stamps_.get(), 0, num_stamps_);
      }
      stamp(commands, 0);
      copy(commands, before);
      barrier(commands, kTransfer, kCompute | kTransfer);
      stamp(commands, 1);
    });
    record(commands_[kAfter], [&](VkCommandBuffer commands) {
      barrier(commands, kCompute, kTransfer);
      copy(commands, after);
      barrier(commands, kTransfer, VK_PIPELINE_STAGE_HOST_BIT);
      stamp(commands, num_stamps_ - 1);
    });
    synchronise(vk().FlushMappedMemoryRanges, {before, after});
    engine_.execute(commands_, fence_.get());
    synchronise(vk().InvalidateMappedMemoryRanges, {before, after});
    return stamps_ ? durations() : std::vector<uint64_t>();
  }

 private:
  enum Part : uint8_t { kBefore, kDispatches, kAfter, kParts };

  template <class Fill>
  static void record(VkCommandBuffer commands, const Fill& fill) {
    const VkCommandBufferBeginInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    check(vk().BeginCommandBuffer(commands, &info), "vkBeginCommandBuffer");
    fill(commands);
    check(vk().EndCommandBuffer(commands), "vkEndCommandBuffer");
  }

  static void copy(VkCommandBuffer commands, std::span<const gpu::Copy> copies) {
    for (const auto& [from, to] : copies) {
      const VkBufferCopy region{from.offset, to.offset, from.bytes};
      vk().CmdCopyBuffer(commands, buffer_of(from).handle.get(), buffer_of(to).handle.get(), 1,
                         &region);
    }
  }

  void stamp(VkCommandBuffer commands, uint32_t number) const {
    if (stamps_) {
      vk().CmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, stamps_.get(), number);
    }
  }

  /// Flushes or invalidates the staging memory of these copies, where it is not coherent.
  void synchronise(PFN_vkFlushMappedMemoryRanges function,
                   const std::array<std::span<const gpu::Copy>, 2>& sets) const {
    const Buffer* done = nullptr;
    for (const gpu::Copy& one : sets | std::views::join) {
      const Buffer& staged = buffer_of(one.from.buffer->host != nullptr ? one.from : one.to);
      if (!staged.is_coherent && &staged != done) {
        const VkMappedMemoryRange all{.sType = VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE,
                                      .memory = staged.memory.get(),
                                      .size = VK_WHOLE_SIZE};
        check(function(device_, 1, &all), "synchronising mapped memory");
        done = &staged;
      }
    }
  }

  VkDescriptorSet describe(const gpu::Dispatch& dispatch) const {
    VkDescriptorSetLayout layout = engine_.set_layout.get();
    const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                           .descriptorPool = descriptors_.get(),
                                           .descriptorSetCount = 1,
                                           .pSetLayouts = &layout};
    VkDescriptorSet set{};
    check(vk().AllocateDescriptorSets(device_, &info, &set), "vkAllocateDescriptorSets");
    std::array<VkDescriptorBufferInfo, 2 + SLOTS> regions{};
    std::ranges::transform(dispatch.bindings, regions.begin(), [](const gpu::Region& region) {
      return VkDescriptorBufferInfo{buffer_of(region).handle.get(), region.offset, region.bytes};
    });
    std::array<VkWriteDescriptorSet, kBindings.size()> writes{};
    std::ranges::transform(
        kBindings, writes.begin(), [&](const VkDescriptorSetLayoutBinding& binding) {
          return VkWriteDescriptorSet{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                      .dstSet = set,
                                      .dstBinding = binding.binding,
                                      .descriptorCount = binding.descriptorCount,
                                      .descriptorType = binding.descriptorType,
                                      .pBufferInfo = &regions[binding.binding]};
        });
    vk().UpdateDescriptorSets(device_, writes.size(), writes.data(), 0, nullptr);
    return set;
  }

  void record_dispatches(std::span<const gpu::Dispatch> dispatches) {
    if (const auto count = static_cast<uint32_t>(dispatches.size()); count > 0) {
      const std::array<VkDescriptorPoolSize, 2> sizes{
          {{VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, count},
           {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, count * (1 + SLOTS)}}};
      const VkDescriptorPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                            .maxSets = count,
                                            .poolSizeCount = sizes.size(),
                                            .pPoolSizes = sizes.data()};
      descriptors_ = make(device_, vk().CreateDescriptorPool, vk().DestroyDescriptorPool, info,
                          "vkCreateDescriptorPool");
    }
    record(commands_[kDispatches], [&](VkCommandBuffer commands) {
      uint32_t number = 2;
      for (const gpu::Dispatch& dispatch : dispatches) {
        VkDescriptorSet set = describe(dispatch);
        vk().CmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                             static_cast<const Pipeline*>(dispatch.pipeline)->handle.get());
        vk().CmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                                   engine_.pipeline_layout.get(), 0, 1, &set, 0, nullptr);
        vk().CmdDispatch(commands, dispatch.groups[0], dispatch.groups[1], 1);
        barrier(commands, kCompute, kCompute);
        stamp(commands, number++);
      }
    });
  }

  std::vector<uint64_t> durations() const {
    std::vector<uint64_t> ticks(num_stamps_);
    check(vk().GetQueryPoolResults(device_, stamps_.get(), 0, num_stamps_,
                                   ticks.size() * sizeof(uint64_t), ticks.data(), sizeof(uint64_t),
                                   VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
          "vkGetQueryPoolResults");
    const uint64_t valid = UINT64_MAX >> (64 - engine_.adapter.timestamp_bits);
    const double period = engine_.adapter.properties.limits.timestampPeriod;
    std::vector<uint64_t> nanoseconds;
    for (size_t i = 1; i < ticks.size(); ++i) {
      nanoseconds.push_back(
          static_cast<uint64_t>(static_cast<double>((ticks[i] - ticks[i - 1]) & valid) * period));
    }
    return nanoseconds;
  }

  Engine& engine_;
  VkDevice device_;
  uint32_t num_stamps_;
  Owned<VkDescriptorPool> descriptors_;
  Owned<VkQueryPool> stamps_;
  Owned<VkCommandPool> pool_;
  Owned<VkFence> fence_;
  std::array<VkCommandBuffer, kParts> commands_{};
};

}  // namespace

std::unique_ptr<gpu::Recording> Engine::record(std::span<const gpu::Dispatch> dispatches,
                                               bool timed) {
  return std::make_unique<Recording>(*this, dispatches, timed);
}

}  // namespace hexrun::vulkan
