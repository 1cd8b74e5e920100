#include "os/elf_check.hpp"

#include <link.h>

#include <cstring>

#include "hexrun/error.hpp"
#include "os/mapped_file.hpp"

namespace hexrun::core {

void check_whole_library(const std::filesystem::path& path) {
  const MappedFile file(path);
  const std::span<const std::byte> bytes = file.bytes();
  const auto holds = [&](size_t offset, size_t size) {
    return offset <= bytes.size() && size <= bytes.size() - offset;
  };
  ElfW(Ehdr) header;
  require(holds(0, sizeof header) && std::memcmp(bytes.data(), ELFMAG, SELFMAG) == 0,
          "the file is not a shared library");
  std::memcpy(&header, bytes.data(), sizeof header);
  require(header.e_phentsize == sizeof(ElfW(Phdr)),
          "the library is built for another kind of machine");
  for (size_t i = 0; i < header.e_phnum; ++i) {
    ElfW(Phdr) segment;
    const size_t offset = header.e_phoff + i * sizeof segment;
    require(holds(offset, sizeof segment), "the library is truncated; copy it again");
    std::memcpy(&segment, bytes.data() + offset, sizeof segment);
    require(holds(segment.p_offset, segment.p_filesz), "the library is truncated; copy it again");
  }
}

}  // namespace hexrun::core
