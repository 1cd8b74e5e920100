#include "plugins/library.hpp"

#include <boost/dll/runtime_symbol_info.hpp>
#include <boost/dll/shared_library.hpp>

#include "host/boundary.hpp"
#include "plugins/elf_check.hpp"

namespace hexrun::core {
namespace {

namespace dll = boost::dll;

constexpr const char* kEntryPoint = "hexrun_plugin";

std::shared_ptr<dll::shared_library> open_library(const std::filesystem::path& path) {
  check_whole_library(path);
  std::error_code failure;
  auto library = std::make_shared<dll::shared_library>(
      path, failure, dll::load_mode::rtld_now | dll::load_mode::rtld_local);
  if (failure) {
    fail(HXR_ERROR_INVALID, "it cannot be loaded: ", or_empty(dlerror()));
  }
  require(library->has(kEntryPoint), "it is no plugin: it does not export '", kEntryPoint, "'");
  return library;
}

struct Member {
  const char* name;
  bool present;
};

void require_members(std::string_view kind, const char* name,
                     std::initializer_list<Member> members) {
  require(!or_empty(name).empty(), "it has ", kind, " with no name");
  for (const Member& member : members) {
    require(member.present, "it has ", kind, ", '", name, "', with no ", member.name);
  }
}

void check_format(const hxr_format& format) {
  require_members("a format", format.name,
                  {{"probe", format.probe != nullptr}, {"read", format.read != nullptr}});
}

void check_op(const hxr_op& op) {
  require_members("an operator", op.name,
                  {{"infer or lower", op.infer != nullptr || op.lower != nullptr},
                   {"outputs", op.min_outputs > 0},
                   {"run in its kernel", op.kernel == nullptr || adopt(op.kernel).run != nullptr}});
}

void check_backend(const hxr_backend& backend) {
  require_members("a backend", backend.name,
                  {{"knows", backend.knows != nullptr},
                   {"enumerate", backend.enumerate != nullptr},
                   {"open", backend.open != nullptr},
                   {"close", backend.close != nullptr},
                   {"supports", backend.supports != nullptr},
                   {"compile", backend.compile != nullptr},
                   {"instantiate", backend.instantiate != nullptr},
                   {"run", backend.run != nullptr},
                   {"release_instance", backend.release_instance != nullptr},
                   {"release_program", backend.release_program != nullptr}});
}

}  // namespace

Plugin load_plugin(const std::filesystem::path& path) {
  const auto library = open_library(path);
  const hxr_plugin* descriptor = library->get<decltype(hexrun_plugin)>(kEntryPoint)(&host_table());
  if (descriptor == nullptr) {
    fail(HXR_ERROR_INVALID, "it declined to load: ", take_error());
  }
  Plugin plugin{.library = library, .path = path, .abi = adopt(descriptor)};
  const hxr_plugin& abi = plugin.abi;
  require(abi.abi_major == HXR_ABI_MAJOR, "it is built for ABI ", abi.abi_major, ".", abi.abi_minor,
          ", and this host takes ABI major ", HXR_ABI_MAJOR, "; rebuild it against this SDK");
  require(!or_empty(abi.name).empty(), "its descriptor has no name");

  plugin.formats = adopt_all(abi.formats, abi.num_formats);
  std::ranges::for_each(plugin.formats, check_format);
  plugin.backends = adopt_all(abi.backends, abi.num_backends);
  std::ranges::for_each(plugin.backends, check_backend);
  for (const hxr_op_set& set : adopt_all(abi.op_sets, abi.num_op_sets)) {
    require_members("an op set", set.domain, {});
    plugin.op_sets.push_back({set, adopt_all(set.ops, set.num_ops)});
    std::ranges::for_each(plugin.op_sets.back().ops, check_op);
  }
  return plugin;
}

std::filesystem::path library_folder() {
  return std::filesystem::absolute(dll::this_line_location()).parent_path();
}

}  // namespace hexrun::core
