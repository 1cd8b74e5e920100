#include "loader/registry.hpp"

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "base/log.hpp"
#include "ir/control_ops.hpp"

namespace hexrun::core {
namespace {

namespace fs = std::filesystem;

/// An empty entry would mean the working directory, which is never searched.
std::vector<fs::path> folders_from_environment() {
  const char* list = std::getenv("HEXRUN_PLUGIN_PATH");
  std::istringstream entries(list != nullptr ? list : "");
  std::vector<fs::path> folders;
  for (std::string entry; std::getline(entries, entry, ':');) {
    if (!entry.empty()) {
      folders.emplace_back(entry);
    }
  }
  return folders;
}

/// The names that must be unique: the plugin's own, its formats' and its backends'.
std::multiset<std::string> names_in(const Plugin& plugin) {
  std::multiset<std::string> names{text("the name '", plugin.abi.name, "'")};
  for (const hxr_format& format : plugin.formats) {
    names.insert(text("the format '", format.name, "'"));
  }
  for (const hxr_backend& backend : plugin.backends) {
    names.insert(text("the backend '", backend.name, "'"));
  }
  return names;
}

}  // namespace

Registry::Registry(const SearchPaths& configured) : extras_(configured.extras) {
  index(control_ops());
  for (const fs::path& file : configured.files) {
    try {
      add(file);
    } catch (const Error& error) {
      fail(HXR_ERROR_USAGE, "cannot use the plugin '", file.string(), "': ", error.what());
    }
  }
  if (configured.only_files) {
    return;
  }
  for (const fs::path& folder : configured.folders) {
    std::error_code ignored;
    if (!fs::is_directory(folder, ignored)) {
      fail(HXR_ERROR_USAGE, "the plugin folder '", folder.string(), "' does not exist");
    }
    search(folder);
  }
  for (const fs::path& folder : folders_from_environment()) {
    search(folder);
  }
  search(library_folder() / "hexrun-plugins");
}

void Registry::search(const fs::path& folder) {
  searched_.push_back(fs::absolute(folder).lexically_normal());
  std::set<fs::path> files;
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(searched_.back(), unreadable)) {
    const fs::path stem = entry.path().stem();
    const bool is_wanted =
        stem.extension() != ".extra" || std::ranges::count(extras_, stem.stem().string()) > 0;
    if (entry.path().extension() == ".so" && is_wanted) {
      files.insert(entry.path());
    }
  }
  if (unreadable) {
    notice("cannot search '", folder.string(), "' for plugins: ", unreadable.message());
  }
  for (const fs::path& file : files) {
    try {
      add(file);
    } catch (const Error& error) {
      rejections_.push_back({file, error.what()});
      notice("skipped the plugin '", file.string(), "': ", error.what());
    }
  }
}

void Registry::add(const fs::path& file) {
  std::error_code failure;
  const fs::path path = fs::canonical(file, failure);
  require(!failure, failure.message());
  if (seen_.insert(path).second) {
    Plugin plugin = load_plugin(path);
    check_unique(plugin);
    index(plugins_.emplace_back(std::move(plugin)));
  }
}

void Registry::check_unique(const Plugin& plugin) const {
  const std::multiset<std::string> names = names_in(plugin);
  for (const std::string& name : names) {
    require(names.count(name) == 1, "the plugin has ", name, " twice");
  }
  for (const Plugin& other : plugins_) {
    for (const std::string& name : names_in(other)) {
      require(!names.contains(name), "'", other.path.string(), "' was found first, and has ", name,
              " too");
    }
  }
}

const Plugin& Registry::plugin_of(const hxr_backend& backend) const {
  return *std::ranges::find_if(plugins_, [&](const Plugin& plugin) {
    return std::ranges::count(plugin.backends, backend.name, &hxr_backend::name) > 0;
  });
}

void Registry::index(const Plugin& plugin) {
  for (const hxr_format& format : plugin.formats) {
    formats_.push_back(&format);
  }
  for (const hxr_backend& backend : plugin.backends) {
    backends_.push_back(&backend);
  }
  for (const OpSet& set : plugin.op_sets) {
    index(set);
  }
}

void Registry::index(const OpSet& set) {
  Domain& domain = domains_[set.abi.domain];
  domain.last_version = std::max(domain.last_version, set.abi.last_version);
  if (set.abi.rewrite != nullptr) {
    domain.rewrites.push_back(set.abi.rewrite);
  }
  if (set.abi.quantize != nullptr) {
    domain.quantizers.push_back(set.abi.quantize);
  }
  if (set.abi.holds_probabilities != nullptr) {
    domain.probability_tests.push_back(set.abi.holds_probabilities);
  }
  if (set.abi.treats_samples_apart != nullptr) {
    domain.sample_tests.push_back(set.abi.treats_samples_apart);
  }
  if (set.abi.narrow != nullptr) {
    domain.narrowers.push_back(set.abi.narrow);
  }
  for (const hxr_op& op : set.ops) {
    domain.ops[op.name].emplace(op.first_version, &op);  // The first that is found stays.
  }
}

const hxr_op* Registry::find_op(std::string_view domain, std::string_view name,
                                int32_t version) const {
  const auto found = domains_.find(domain);
  if (found == domains_.end()) {
    return nullptr;
  }
  const int32_t last = found->second.last_version;
  const auto versions = found->second.ops.find(name);
  if (versions == found->second.ops.end() || (last != 0 && version > last)) {
    return nullptr;
  }
  const auto later = versions->second.upper_bound(version);
  return later == versions->second.begin() ? nullptr : std::prev(later)->second;
}

std::string Registry::why_undefined(std::string_view domain, std::string_view name,
                                    int32_t version) const {
  const auto found = domains_.find(domain);
  if (found == domains_.end()) {
    return text("no plugin has the op set '", domain, "'");
  }
  const auto versions = found->second.ops.find(name);
  if (versions == found->second.ops.end()) {
    return "the operator is not implemented";
  }
  const int32_t first = versions->second.begin()->first;
  return text("the model imports version ", version, " of the op set '", domain, "', and the ",
              version < first ? text("oldest implemented is ", first)
                              : text("newest implemented is ", found->second.last_version));
}

}  // namespace hexrun::core
