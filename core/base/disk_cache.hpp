// A folder of entries that outlast the process. Several processes may share it.
#pragma once

#include <atomic>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>

#include "hexrun/abi/device.h"
#include "os/fork.hpp"

namespace hexrun::core {

/// The entries that a package carries, by their files' names.
struct PackagedEntries {
  void note(const std::string& name, std::string_view entry);

  bool is_recording = false;  ///< The package is being made, and gets each entry that is used.
  ForkSafeMutex mutex;
  std::map<std::string, std::string> entries;
};

class DiskCache : public hxr_cache {
 public:
  /// With an empty path, it keeps nothing. Owners of different names never see each other's
  /// entries.
  explicit DiskCache(std::filesystem::path folder, std::string owner = "",
                     std::shared_ptr<PackagedEntries> packaged = nullptr);

  /// Empty if the user has no home.
  static std::filesystem::path default_folder();

  std::optional<std::string> find(std::string_view key) const;

  /// The entry appears whole or not at all. The first failure is a notice.
  void keep(std::string_view key, std::string_view entry) const;

  /// Whether an entry could not be kept.
  bool has_failed() const { return has_complained_; }

  /// Throws HXR_ERROR_USAGE unless an entry can be kept.
  void require_writable() const;

 private:
  std::string name_of(std::string_view key) const;
  std::optional<std::string> read(const std::string& name) const;
  std::error_code write(const std::string& name, std::string_view entry) const;

  std::filesystem::path folder_;
  std::string owner_;
  std::shared_ptr<PackagedEntries> packaged_;
  mutable std::atomic<bool> has_complained_ = false;
};

}  // namespace hexrun::core
