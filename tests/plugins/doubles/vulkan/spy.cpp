// A stand-in for the Vulkan loader. It forwards to the real loader, which SPY_LOADER names, and:
//
// - makes the device a poorer one, with small grids, small bindings and incoherent memory;
// - prints each expensive call to stderr, as in "spy vkQueueSubmit";
// - injects failures. With SPY_FAIL="vkQueueSubmit 3 -4", that function returns the VkResult -4
//   from its third call on.
#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <vulkan/vulkan.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <sstream>
#include <vector>

namespace {

constexpr uint32_t kMostGroups = 37;
constexpr uint32_t kMostBytes = 1 << 20;

std::map<std::string, PFN_vkVoidFunction> real;

/// The host sees a copy, which only a flush and an invalidation bring into step.
struct Mapping {
  std::vector<char> copy;
  char* memory;
};
std::map<VkDeviceMemory, Mapping> mappings;

#define REAL(name) reinterpret_cast<PFN_##name>(real.at(#name))

VkResult meddle(const std::string& function) {
  static std::map<std::string, int> calls;
  static_cast<void>(std::fprintf(stderr, "spy %s\n", function.c_str()));
  std::string named;
  int first = 0;
  int result = 0;
  std::istringstream(std::getenv("SPY_FAIL")) >> named >> first >> result;
  return ++calls[function] >= first && named == function ? static_cast<VkResult>(result)
                                                         : VK_SUCCESS;
}

template <const char* Name, class... Arguments>
VkResult watched(Arguments... arguments) {
  const VkResult result = meddle(Name);
  return result != VK_SUCCESS
             ? result
             : reinterpret_cast<VkResult (*)(Arguments...)>(real.at(Name))(arguments...);
}

template <const char* Name, class... Arguments>
std::pair<const std::string, PFN_vkVoidFunction> watch(VkResult (* /*of_its_type*/)(Arguments...)) {
  return {Name, reinterpret_cast<PFN_vkVoidFunction>(watched<Name, Arguments...>)};
}

void properties(VkPhysicalDevice device, VkPhysicalDeviceProperties* out) {
  REAL(vkGetPhysicalDeviceProperties)(device, out);
  out->limits.maxComputeWorkGroupCount[0] = kMostGroups;
  out->limits.maxStorageBufferRange = kMostBytes;
}

void memory_properties(VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties* out) {
  REAL(vkGetPhysicalDeviceMemoryProperties)(device, out);
  for (VkMemoryType& type : out->memoryTypes) {
    type.propertyFlags &= ~VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  }
}

void dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  meddle("vkCmdDispatch");
  REAL(vkCmdDispatch)(commands, std::min(x, kMostGroups), y, z);
}

VkResult allocate(VkDevice device, const VkMemoryAllocateInfo* info,
                  const VkAllocationCallbacks* callbacks, VkDeviceMemory* memory) {
  VkResult result = meddle("vkAllocateMemory");
  if (result == VK_SUCCESS) {
    result = REAL(vkAllocateMemory)(device, info, callbacks, memory);
    mappings[*memory].copy.assign(info->allocationSize, -1);
  }
  return result;
}

VkResult map(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
             VkMemoryMapFlags flags, void** out) {
  const VkResult result = REAL(vkMapMemory)(device, memory, offset, size, flags, out);
  mappings[memory].memory = static_cast<char*>(*out);
  *out = mappings[memory].copy.data();
  return result;
}

VkResult flush(VkDevice /*device*/, uint32_t /*count*/, const VkMappedMemoryRange* range) {
  std::ranges::copy(mappings[range->memory].copy, mappings[range->memory].memory);
  return VK_SUCCESS;
}

VkResult invalidate(VkDevice /*device*/, uint32_t /*count*/, const VkMappedMemoryRange* range) {
  Mapping& mapping = mappings[range->memory];
  std::copy_n(mapping.memory, mapping.copy.size(), mapping.copy.begin());
  return VK_SUCCESS;
}

template <class Function>
PFN_vkVoidFunction erased(Function function) {
  return reinterpret_cast<PFN_vkVoidFunction>(function);
}

constexpr char kSubmit[] = "vkQueueSubmit";
constexpr char kCompile[] = "vkCreateComputePipelines";
constexpr char kDescribe[] = "vkAllocateDescriptorSets";

PFN_vkVoidFunction device_function(VkDevice device, const char* name);

/// Remembers the loader's function of this name, and returns the spy's own if it has one.
PFN_vkVoidFunction intercept(const char* name, PFN_vkVoidFunction of_the_loader) {
  static const std::map<std::string, PFN_vkVoidFunction> own{
      watch<kSubmit>(PFN_vkQueueSubmit()),
      watch<kCompile>(PFN_vkCreateComputePipelines()),
      watch<kDescribe>(PFN_vkAllocateDescriptorSets()),
      {"vkGetDeviceProcAddr", erased(device_function)},
      {"vkGetPhysicalDeviceProperties", erased(properties)},
      {"vkGetPhysicalDeviceMemoryProperties", erased(memory_properties)},
      {"vkCmdDispatch", erased(dispatch)},
      {"vkAllocateMemory", erased(allocate)},
      {"vkMapMemory", erased(map)},
      {"vkFlushMappedMemoryRanges", erased(flush)},
      {"vkInvalidateMappedMemoryRanges", erased(invalidate)}};
  real[name] = of_the_loader;
  return own.contains(name) ? own.at(name) : of_the_loader;
}

PFN_vkVoidFunction device_function(VkDevice device, const char* name) {
  return intercept(name, REAL(vkGetDeviceProcAddr)(device, name));
}

}  // namespace

extern "C" PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char* name) {
  static void* const loader = dlopen(std::getenv("SPY_LOADER"), RTLD_NOW);
  const auto find =
      reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(loader, "vkGetInstanceProcAddr"));
  return intercept(name, find(instance, name));
}
