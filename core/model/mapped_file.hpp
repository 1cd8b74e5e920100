// A file mapped for reading.
#pragma once

#include <filesystem>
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

  /// Drops these bytes' pages from the process's memory. They are read again if they are touched.
  static void evict(const void* first, size_t size);

 private:
  std::span<const std::byte> bytes_;
};

}  // namespace hexrun::core
