// A package as a file: its header, its sections and its manifest, with the checksums that cover
// every byte. `schemas/package.proto` has the layout.
#pragma once

#include <map>

#include "package/manifest.hpp"

namespace hexrun::core::package {

inline constexpr std::string_view kMagic = "\x89HEXRUN\n";

class ContainerWriter {
 public:
  /// The file is empty, and stays the caller's. Each method throws if it cannot be written.
  explicit ContainerWriter(int file);

  /// Returns the section's number. Equal sections have the same one.
  size_t add_section(std::string_view bytes);

  /// Adds the list of sections to the manifest, and writes that and the header.
  void finish(Draft manifest);

  size_t size() const { return size_; }

 private:
  void append(std::string_view bytes);

  int file_;
  size_t size_ = 0;
  std::vector<Draft> sections_;
  std::map<std::string, size_t> by_hash_;
};

struct Container {
  /// Throws unless the bytes are a whole and unchanged package of this format version. They are
  /// aligned to 64, and must outlive it.
  explicit Container(std::string_view bytes);

  std::string_view section(uint64_t number) const;

  Message manifest{""};
  std::vector<std::string_view> sections;
};

}  // namespace hexrun::core::package
