// A model's bytes, and the other files of its folder, as a format sees them.
#pragma once

#include <map>
#include <optional>

#include "hexrun/abi/format.h"
#include "ir/constant.hpp"
#include "os/mapped_file.hpp"

namespace hexrun::core {

/// Throws if the bytes are one of the things that a failed download leaves in a model's place.
void check_downloaded(std::span<const std::byte> bytes);

class Source : public hxr_source {
 public:
  explicit Source(std::filesystem::path file);
  Source(std::span<const std::byte> memory, std::optional<std::filesystem::path> folder);

  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  /// Maps the weight file that the user named.
  void add_params(const std::filesystem::path& file);

  void check_downloaded() const {
    core::check_downloaded({static_cast<const std::byte*>(bytes), size});
  }

  /// Those that have been mapped so far.
  std::vector<std::string> file_names() const;

  /// A constant that stays in its file, or null if the elements lie in none of the mapped ones.
  std::shared_ptr<const Constant> map_constant(const Tensor& tensor) const;

 private:
  std::span<const std::byte> map(const std::filesystem::path& file) const;
  std::filesystem::path resolve(const std::filesystem::path& name) const;
  static hxr_status map_named(const hxr_source* source, const char* name, const void** bytes,
                              size_t* size);

  std::filesystem::path path_;
  std::unique_ptr<const Source> params_;
  std::optional<std::filesystem::path> folder_;
  mutable std::map<std::filesystem::path, std::shared_ptr<const MappedFile>> files_;
  mutable std::map<std::string, std::filesystem::path> resolved_;  ///< Each tensor names its file.
};

}  // namespace hexrun::core
