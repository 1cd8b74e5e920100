// A folder of entries that outlast the process. Several processes may share it.
#pragma once

#include <filesystem>
#include <mutex>
#include <optional>

#include "hexrun/abi/device.h"

namespace hexrun::core {

class DiskCache : public hxr_cache {
 public:
  /// With an empty path, it keeps nothing.
  explicit DiskCache(std::filesystem::path folder);

  /// Empty if the user has no home.
  static std::filesystem::path default_folder();

  std::optional<std::string> find(std::string_view key) const;

  /// The entry appears whole or not at all. The first failure is a notice.
  void keep(std::string_view key, std::string_view entry) const;

 private:
  std::filesystem::path folder_;
  mutable std::once_flag complained_;
};

}  // namespace hexrun::core
