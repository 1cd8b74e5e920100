#include "package/container.hpp"

#include <unistd.h>

#include <atomic>
#include <bit>
#include <cstring>

#include "base/hash.hpp"
#include "base/threads.hpp"
#include "internal/whole_file.hpp"

namespace hexrun::core::package {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint64_t kFormatVersion = 1;
constexpr size_t kAlignment = 64;

struct Header {
  bool operator==(const Header&) const = default;

  std::array<char, 8> magic;
  uint64_t version;
  uint64_t manifest_offset;
  uint64_t manifest_size;
  uint64_t manifest_checksum;
  std::array<uint64_t, 3> zeros{};
};
static_assert(sizeof(Header) == kAlignment);

Header header_for(uint64_t offset, std::string_view manifest) {
  Header header{{}, kFormatVersion, offset, manifest.size(), checksum_of(manifest)};
  kMagic.copy(header.magic.data(), header.magic.size());
  return header;
}

size_t padding_of(size_t size) { return -size % kAlignment; }

void check_written(const std::error_code& failure) {
  if (failure) {
    fail(HXR_ERROR_USAGE, "cannot write the package: ", failure.message());
  }
}

template <class... Parts>
void require_intact(bool holds, const Parts&... what) {
  require(holds, "the package is damaged: ", what..., "; compile the model again");
}

struct StoredSection {
  std::string_view bytes;
  uint64_t checksum;
};

/// Reading the sections also maps their pages, which the first run would otherwise wait for.
void verify_sections(const std::vector<StoredSection>& sections) {
  struct Loop {
    const std::vector<StoredSection>& sections;
    std::atomic<size_t> next = 0;
    std::atomic<size_t> damaged = SIZE_MAX;
  } loop{sections};
  const hxr_task verify = [](void* context, size_t /*index*/, size_t /*worker*/) {
    Loop& own = *static_cast<Loop*>(context);
    for (size_t index = own.next++; index < own.sections.size(); index = own.next++) {
      const auto& [bytes, checksum] = own.sections[index];
      const std::string_view padding(bytes.end(), padding_of(bytes.size()));
      if (checksum_of(bytes) != checksum || padding.find_first_not_of('\0') != std::string::npos) {
        own.damaged = index;
      }
    }
  };
  ThreadArena(0).execute([&] { parallel_for(num_workers(), verify, &loop); });
  require_intact(loop.damaged == SIZE_MAX, "section ", loop.damaged.load(), " fails its checksum");
}

}  // namespace

ContainerWriter::ContainerWriter(int file) : file_(file) { append(std::string(sizeof(Header), 0)); }

void ContainerWriter::append(std::string_view bytes) {
  check_written(write_parts(file_, {bytes}));
  size_ += bytes.size();
}

size_t ContainerWriter::add_section(std::string_view bytes) {
  const auto [entry, is_new] = by_hash_.emplace(hash_of(bytes), sections_.size());
  if (is_new) {
    append(bytes);
    append(std::string(padding_of(bytes.size()), 0));
    sections_.emplace_back()
        .number(SectionField::kSize, bytes.size())
        .number(SectionField::kChecksum, checksum_of(bytes));
  }
  return entry->second;
}

void ContainerWriter::finish(Draft manifest) {
  for (const Draft& section : sections_) {
    manifest.message(ManifestField::kSections, section);
  }
  const Header header = header_for(size_, manifest.bytes());
  append(manifest.bytes());
  check_written(lseek(file_, 0, SEEK_SET) == 0
                    ? write_parts(file_, {view_of(&header, sizeof header)})
                    : last_system_error());
}

Container::Container(std::string_view bytes) {
  require(bytes.starts_with(kMagic.substr(0, bytes.size())),
          "the file is not a Hexrun package, or its start is damaged");
  require(bytes.size() >= sizeof(Header), "the package is truncated: it has only ", bytes.size(),
          " bytes");
  Header header;
  std::memcpy(&header, bytes.data(), sizeof header);
  require(header.version <= kFormatVersion, "the package has the format version ", header.version,
          ", and this Hexrun reads only ", kFormatVersion,
          "; upgrade Hexrun, or compile the model again");
  const uint64_t size = header.manifest_offset + header.manifest_size;
  require_intact(size >= header.manifest_offset && header.manifest_offset >= sizeof header,
                 "its header is wrong");
  require(size <= bytes.size(), "the package is truncated: it has ", bytes.size(), " of its ", size,
          " bytes");
  const std::string_view encoded = bytes.substr(header.manifest_offset);
  require_intact(header == header_for(header.manifest_offset, encoded),
                 "its manifest fails its checksum");

  manifest = Message(encoded);
  std::string_view rest = bytes.substr(sizeof header, header.manifest_offset - sizeof header);
  std::vector<StoredSection> stored;
  for (const Message& section : manifest.all(ManifestField::kSections)) {
    const uint64_t length = section.number(SectionField::kSize);
    require_intact(length <= rest.size() && length + padding_of(length) <= rest.size(), "section ",
                   stored.size(), " is too long");
    stored.push_back({rest.substr(0, length), section.number(SectionField::kChecksum)});
    sections.push_back(stored.back().bytes);
    rest.remove_prefix(length + padding_of(length));
  }
  require_intact(rest.empty(), "some bytes are in no section");
  verify_sections(stored);
}

std::string_view Container::section(uint64_t number) const {
  require_intact(number < sections.size(), "it has no section ", number);
  return sections[number];
}

}  // namespace hexrun::core::package
