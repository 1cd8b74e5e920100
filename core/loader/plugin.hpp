// One plugin's file: loaded, checked, and with its descriptors copied.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "hexrun/plugin.h"
#include "ir/op_set.hpp"

namespace hexrun::core {

struct Plugin {
  std::shared_ptr<void> library;  ///< All the pointers below lead into it.
  std::filesystem::path path;
  hxr_plugin abi;
  std::vector<hxr_format> formats;
  std::vector<OpSet> op_sets;
  std::vector<hxr_backend> backends;
  std::optional<hxr_proxy> proxy;
};

/// Throws an Error that says why the file cannot be used. The path must be absolute.
Plugin load_plugin(const std::filesystem::path& path);

/// The folder that holds Hexrun's own library.
std::filesystem::path library_folder();

}  // namespace hexrun::core
