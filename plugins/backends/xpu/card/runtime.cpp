#include "xpu/card/runtime.hpp"

#include <dlfcn.h>

#include <array>
#include <map>
#include <system_error>
#include <vector>

#include "hexrun/error.hpp"

namespace hexrun::xpu {
namespace {

constexpr int64_t kNoMemory = 705;

/// The vendor's own messages are in its header, and not in its library.
std::string meaning_of(int64_t code) {
  constexpr int64_t kFirstOwn = 700;
  static const std::map<int64_t, const char*> meanings{
      {701, "there is no such card"},
      {702, "the runtime is not initialised"},
      {703, "there is no card"},
      {704, "the driver's version does not suit"},
      {kNoMemory, "the card is out of memory"},
      {706, "the host is out of memory"},
      {707, "an argument is invalid"},
      {711, "the simulator failed"},
      {712, "the operation is not supported"},
      {713, "the card is in an abnormal state"},
      {714, "a kernel faulted"},
      {715, "the operation timed out"},
      {716, "the card is busy"},
      {718, "the card's memory has an uncorrectable error"},
      {719, "the card is too hot"}};
  if (code < kFirstOwn) {
    return std::generic_category().message(static_cast<int>(code));
  }
  return meanings.contains(code) ? meanings.at(code) : "a fault of the driver or the card";
}

DriverLibrary open_any(std::initializer_list<const char*> names) {
  std::vector<std::string> reasons;
  for (const char* name : names) {
    try {
      return DriverLibrary(name);
    } catch (const Error& error) {
      reasons.emplace_back(error.what());
    }
  }
  const char* path = std::getenv("LD_LIBRARY_PATH");
  fail(HXR_ERROR_DEVICE, "looked in LD_LIBRARY_PATH (", path != nullptr ? path : "which is not set",
       ") and in the system's library folders: ", join(reasons, "; "));
}

}  // namespace

/// The caller must give even the arguments that have defaults in the vendor's header. The function
/// may return its error code negated.
template <class... Arguments>
void Runtime::call(const char* name, Arguments... arguments) const {
  auto* function = runtime_.function<int(Arguments...)>(name);
  if (const int64_t code = std::abs(int64_t{function(arguments...)}); code != 0) {
    fail(code == kNoMemory ? HXR_ERROR_MEMORY : HXR_ERROR_DEVICE, name, " failed with ", code, ": ",
         meaning_of(code));
  }
}

Runtime::Runtime()
    : runtime_(open_any({"libxpurt.so.1", "libxpurt.so.2"})),
      operators_(open_any({"libxpuapi.so"})) {
  constexpr uint32_t kFirstUnconfirmed = 5;
  uint32_t major = 0;
  uint32_t minor = 0;
  call("xpu_get_runtime_version", &major, &minor);
  // With RTLD_NOLOAD this only asks whether the library is loaded, which Boost.DLL cannot do.
  is_unconfirmed_ =
      major >= kFirstUnconfirmed || dlopen("libxpurt.so.2", RTLD_NOW | RTLD_NOLOAD) != nullptr;
}

const Runtime& Runtime::get() {
  static const Runtime runtime;
  return runtime;
}

void* Runtime::find_operator(const char* symbol) const {
  return operators_.has(symbol) ? reinterpret_cast<void*>(operators_.function<void()>(symbol))
                                : nullptr;
}

int Runtime::count_cards() const {
  int count = 0;
  call("xpu_device_count", &count);
  return count;
}

std::string Runtime::describe(int card) const {
  constexpr int32_t kModelAttribute = 4;
  if (is_unconfirmed_) {
    return "Kunlunxin XPU, with XRE 5 or later";
  }
  uint64_t model = 0;
  call("xpu_device_get_attr", &model, kModelAttribute, card);
  constexpr std::array kNames{"K200", "K100", "R200", "R300"};
  return model < kNames.size() ? text("Kunlunxin ", kNames[model])
                               : text("Kunlunxin XPU, model ", model);
}

void Runtime::select(int card) const { call("xpu_set_device", card); }

void* Runtime::allocate(uint64_t bytes) const {
  constexpr int32_t kMainMemory = 0;
  void* memory = nullptr;
  call("xpu_malloc", &memory, bytes, kMainMemory);
  return memory;
}

void Runtime::release(void* memory) const { call("xpu_free", memory); }

void Runtime::copy(void* to, const void* from, uint64_t bytes, CopyKind kind) const {
  call("xpu_memcpy", to, from, bytes, static_cast<int32_t>(kind));
}

void Runtime::wait() const { call("xpu_wait", static_cast<void*>(nullptr)); }

}  // namespace hexrun::xpu
