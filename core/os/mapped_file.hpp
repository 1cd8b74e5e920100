// A file mapped for reading.
#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>

namespace hexrun::core {

class MappedFile {
 public:
  /// Throws HXR_ERROR_INVALID, with the system's reason but not the path.
  explicit MappedFile(const std::filesystem::path& path);
  ~MappedFile();

  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::span<const std::byte> bytes() const { return bytes_; }
  bool holds(const void* first, size_t size) const;

  /// Calls `reader`, which reads that part of its bytes, and returns what it does. Their pages then
  /// leave the process's memory. Throws if the file has been written to since it was mapped.
  bool read(std::span<const std::byte> part, const std::function<bool()>& reader) const;

 private:
  struct Version {
    std::pair<uint64_t, uint64_t> identity;  ///< Its device and its inode.
    std::array<int64_t, 3> contents;         ///< Its size, and when it was last written.
  };

  static std::optional<Version> version_of(const std::filesystem::path& path);
  void check_unchanged() const;

  std::filesystem::path path_;
  std::optional<Version> version_;
  std::span<const std::byte> bytes_;
};

}  // namespace hexrun::core
