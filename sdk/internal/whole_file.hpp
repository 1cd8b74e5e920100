// Writes a file so that it appears whole or not at all, whoever else is writing or reading it.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <random>

#include "hexrun/error.hpp"

namespace hexrun {

inline std::error_code last_system_error() { return {errno, std::generic_category()}; }

/// Writes the parts one after another.
[[nodiscard]] inline std::error_code write_parts(int descriptor,
                                                 std::initializer_list<std::string_view> parts) {
  for (std::string_view part : parts) {
    while (!part.empty()) {
      const ssize_t written = ::write(descriptor, part.data(), part.size());
      if (written < 0 && errno != EINTR) {
        return last_system_error();
      }
      part.remove_prefix(written < 0 ? 0 : written);
    }
  }
  return {};
}

/// A hidden file that takes another's name once it is whole. It has the permissions of the file
/// that it will replace, and its owner if the process may give it away. Only a process that is
/// killed leaves its draft behind.
class FileDraft {
 public:
  FileDraft(std::filesystem::path path, std::initializer_list<std::string_view> parts)
      : FileDraft(std::move(path), [&](int file) { return write_parts(file, parts); }) {}

  /// `write` fills the open file, and returns its failure. It must not throw.
  FileDraft(std::filesystem::path path, const std::invocable<int> auto& write)
      : path_(std::move(path)) {
    struct stat earlier = {};
    const bool replaces = lstat(path_.c_str(), &earlier) == 0 && S_ISREG(earlier.st_mode);
    // A process's id would not do: containers that share a folder repeat each other's.
    std::random_device random;
    std::filesystem::path draft = path_.parent_path() / text(".", random(), random(), ".part");
    const int file =
        open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, replaces ? 0600 : 0666);
    if (file < 0) {
      failure_ = last_system_error();
      return;
    }
    draft_ = std::move(draft);
    failure_ = write(file);
    if (replaces) {
      copy_permissions(earlier, file);
    }
    if (close(file) != 0 && !failure_) {
      failure_ = last_system_error();
    }
  }

  FileDraft(const FileDraft&) = delete;
  FileDraft& operator=(const FileDraft&) = delete;

  ~FileDraft() {
    if (!draft_.empty()) {
      unlink(draft_.c_str());
    }
  }

  /// Gives the draft the file's name, unless writing it failed.
  [[nodiscard]] std::error_code commit() {
    if (!failure_) {
      std::filesystem::rename(draft_, path_, failure_);
    }
    if (!failure_) {
      draft_.clear();
    }
    return failure_;
  }

 private:
  /// Each step may be refused: only root gives a file away, and FAT has no owners or modes.
  void copy_permissions(const struct stat& earlier, int file) const {
    [[maybe_unused]] const bool has_group =
        fchown(file, earlier.st_uid, earlier.st_gid) == 0 ||
        fchown(file, static_cast<uid_t>(-1), earlier.st_gid) == 0;
    // Without its access control list, the mode would give the group what one named user had.
    constexpr const char* kList = "system.posix_acl_access";
    constexpr size_t kLongestAttribute = 65536;
    std::string list(kLongestAttribute, '\0');
    if (const ssize_t size = getxattr(path_.c_str(), kList, list.data(), list.size()); size > 0) {
      fsetxattr(file, kList, list.data(), size, 0);
    } else {
      fremovexattr(file, kList);  // The folder may have given it one.
    }
    fchmod(file, earlier.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO));
  }

  std::filesystem::path path_;
  std::filesystem::path draft_;
  std::error_code failure_;
};

/// Writes the parts, one after another, to a draft that then takes the file's name.
[[nodiscard]] inline std::error_code write_whole_file(
    const std::filesystem::path& path, std::initializer_list<std::string_view> parts) {
  return FileDraft(path, parts).commit();
}

}  // namespace hexrun
