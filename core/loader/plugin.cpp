#include "loader/plugin.hpp"

#include <boost/dll/runtime_symbol_info.hpp>
#include <boost/dll/shared_library.hpp>

#include "base/boundary.hpp"
#include "loader/host_table.hpp"
#include "os/elf_check.hpp"

namespace hexrun::core {
namespace {

namespace dll = boost::dll;

constexpr const char* kEntryPoint = "hexrun_plugin";

std::shared_ptr<dll::shared_library> open_library(const std::filesystem::path& path) {
  check_whole_library(path);
  std::error_code failure;
  // It is never unloaded, since threads that it or its driver started may still be in its code.
  const auto mode = static_cast<dll::load_mode::type>(RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  auto library = std::make_shared<dll::shared_library>(path, failure, mode);
  if (failure) {
    fail(HXR_ERROR_INVALID, "the system's loader refuses the library: ", or_empty(dlerror()));
  }
  require(library->has(kEntryPoint), "the library is no plugin: it does not export '", kEntryPoint,
          "'");
  return library;
}

struct Member {
  const char* name;
  bool present;
};

void require_members(std::string_view kind, const char* name,
                     std::initializer_list<Member> members) {
  require(!or_empty(name).empty(), "the plugin has ", kind, " with no name");
  for (const Member& member : members) {
    require(member.present, "the plugin has ", kind, ", '", name, "', with no ", member.name);
  }
}

/// `last` is the offset of the field with which the struct ended in ABI 1.0.
template <class Struct>
Struct adopt_whole(const Struct* foreign, std::string_view type, size_t last) {
  require(foreign != nullptr, "the plugin lists a null ", type);
  require(foreign->struct_size > last, "the plugin's ", type, " is too short: its struct_size is ",
          foreign->struct_size, ", and this host's is ", sizeof(Struct));
  return adopt(foreign);
}

template <class Struct, class Adopt>
auto adopt_each(const Struct* const* list, size_t count, const Adopt& adopt_one) {
  require(list != nullptr || count == 0, "a list of ", count, " entries is null");
  std::vector<std::invoke_result_t<Adopt, const Struct*>> known;
  std::transform(list, list + count, std::back_inserter(known), adopt_one);
  return known;
}

hxr_format adopt_format(const hxr_format* foreign) {
  const hxr_format format = adopt_whole(foreign, "hxr_format", offsetof(hxr_format, read));
  require_members("a format", format.name,
                  {{"probe", format.probe != nullptr}, {"read", format.read != nullptr}});
  return format;
}

hxr_op adopt_op(const hxr_op* foreign) {
  const hxr_op op = adopt_whole(foreign, "hxr_op", offsetof(hxr_op, needs_constant));
  const bool can_run =
      op.kernel == nullptr ||
      adopt_whole(op.kernel, "hxr_kernel", offsetof(hxr_kernel, destroy)).run != nullptr;
  require_members("an operator", op.name,
                  {{"infer or lower", op.infer != nullptr || op.lower != nullptr},
                   {"outputs", op.min_outputs > 0},
                   {"run in its kernel", can_run}});
  return op;
}

OpSet adopt_op_set(const hxr_op_set* foreign) {
  const hxr_op_set set = adopt_whole(foreign, "hxr_op_set", offsetof(hxr_op_set, quantize));
  require_members("an op set", set.domain, {});
  return {set, adopt_each(set.ops, set.num_ops, adopt_op)};
}

hxr_backend adopt_device_functions(const hxr_backend* foreign, const char* name) {
  const hxr_backend backend =
      adopt_whole(foreign, "hxr_backend", offsetof(hxr_backend, list_units));
  require_members("a backend", name != nullptr ? name : backend.name,
                  {{"close", backend.close != nullptr},
                   {"supports", backend.supports != nullptr},
                   {"compile", backend.compile != nullptr || backend.load != nullptr},
                   {"deallocate", backend.allocate == nullptr || backend.deallocate != nullptr},
                   {"unpin", backend.pin == nullptr || backend.unpin != nullptr},
                   {"instantiate", backend.instantiate != nullptr},
                   {"run", backend.run != nullptr},
                   {"release_instance", backend.release_instance != nullptr},
                   {"release_program", backend.release_program != nullptr}});
  return backend;
}

hxr_backend adopt_backend(const hxr_backend* foreign) {
  const hxr_backend backend = adopt_device_functions(foreign, nullptr);
  require_members("a backend", backend.name,
                  {{"knows", backend.knows != nullptr},
                   {"enumerate", backend.enumerate != nullptr},
                   {"open", backend.open != nullptr}});
  require(std::strpbrk(backend.name, " ,.:=") == nullptr, "the name of the backend '", backend.name,
          "' has a space or one of ,.:= which lists of devices and options use");
  return backend;
}

hxr_proxy adopt_proxy(const hxr_proxy* foreign, const char* name) {
  const hxr_proxy proxy = adopt_whole(foreign, "hxr_proxy", offsetof(hxr_proxy, backend));
  require_members("a proxy", name,
                  {{"enumerate", proxy.enumerate != nullptr}, {"open", proxy.open != nullptr}});
  adopt_device_functions(proxy.backend, name);
  return proxy;
}

}  // namespace

Plugin load_plugin(const std::filesystem::path& path) {
  const auto library = open_library(path);
  const hxr_plugin* descriptor = library->get<decltype(hexrun_plugin)>(kEntryPoint)(&host_table());
  if (descriptor == nullptr) {
    fail(HXR_ERROR_INVALID,
         "the plugin declined to load: ", take_failure(HXR_ERROR_INVALID).what());
  }
  require(descriptor->abi_major == HXR_ABI_MAJOR, "the plugin is built for ABI ",
          descriptor->abi_major, ".", descriptor->abi_minor, ", and this host takes ABI major ",
          HXR_ABI_MAJOR, "; rebuild it against this SDK");
  const hxr_plugin abi = adopt_whole(descriptor, "hxr_plugin", offsetof(hxr_plugin, proxy));
  require(!or_empty(abi.name).empty(), "the plugin's descriptor has no name");

  Plugin plugin{.library = library, .path = path, .abi = abi};
  plugin.formats = adopt_each(abi.formats, abi.num_formats, adopt_format);
  plugin.op_sets = adopt_each(abi.op_sets, abi.num_op_sets, adopt_op_set);
  plugin.backends = adopt_each(abi.backends, abi.num_backends, adopt_backend);
  if (abi.proxy != nullptr) {
    plugin.proxy = adopt_proxy(abi.proxy, abi.name);
  }
  return plugin;
}

std::filesystem::path library_folder() {
  return std::filesystem::absolute(dll::this_line_location()).parent_path();
}

}  // namespace hexrun::core
