// An entry's file is named by the hash of its owner and its key. It holds a checksum of that name
// and the entry, and then the entry.
#include "base/disk_cache.hpp"

#include <fstream>
#include <sstream>

#include "base/boundary.hpp"
#include "base/hash.hpp"
#include "base/log.hpp"
#include "internal/whole_file.hpp"

namespace hexrun::core {
namespace {

namespace fs = std::filesystem;

void load_entry(const hxr_cache* cache, const void* key, size_t key_size, hxr_bytes_sink sink,
                void* context) {
  guard([&] {
    if (const auto entry = static_cast<const DiskCache*>(cache)->find(view_of(key, key_size))) {
      sink(context, entry->data(), entry->size());
    }
  });
}

void store_entry(const hxr_cache* cache, const void* key, size_t key_size, const void* bytes,
                 size_t size) {
  guard([&] {
    static_cast<const DiskCache*>(cache)->keep(view_of(key, key_size), view_of(bytes, size));
  });
}

}  // namespace

DiskCache::DiskCache(fs::path folder, std::string owner, std::shared_ptr<PackagedEntries> packaged)
    : hxr_cache{sizeof(hxr_cache), load_entry, store_entry},
      folder_(std::move(folder)),
      owner_(std::move(owner)),
      packaged_(std::move(packaged)) {}

std::string DiskCache::name_of(std::string_view key) const {
  return hash_of(hash_of(owner_) + hash_of(key));
}

fs::path DiskCache::default_folder() {
  const fs::path named = or_empty(std::getenv("XDG_CACHE_HOME"));
  const fs::path home = or_empty(std::getenv("HOME"));
  const fs::path base = named.is_absolute() ? named : home / ".cache";
  return base.is_absolute() ? base / "hexrun" / "compiled" : fs::path();
}

void PackagedEntries::note(const std::string& name, std::string_view entry) {
  if (is_recording) {
    const std::lock_guard lock(mutex);
    entries[name] = entry;
  }
}

// The folder comes first, since what was tuned on this machine suits it best.
std::optional<std::string> DiskCache::find(std::string_view key) const {
  const std::string name = name_of(key);
  std::optional<std::string> entry = read(name);
  if (packaged_ && entry) {
    packaged_->note(name, *entry);
  } else if (packaged_) {
    const std::lock_guard lock(packaged_->mutex);
    if (const auto found = packaged_->entries.find(name); found != packaged_->entries.end()) {
      entry = found->second;
    }
  }
  return entry;
}

std::optional<std::string> DiskCache::read(const std::string& name) const {
  if (folder_.empty()) {
    return std::nullopt;
  }
  std::ostringstream file;
  file << std::ifstream(folder_ / name, std::ios::binary).rdbuf();
  const std::string_view stored = file.view();
  std::string entry(stored.substr(std::min(stored.size(), kHashDigits)));
  return stored.starts_with(hash_of(name + entry)) ? std::optional(std::move(entry)) : std::nullopt;
}

std::error_code DiskCache::write(const std::string& name, std::string_view entry) const {
  std::error_code failure;
  fs::create_directories(folder_, failure);
  return failure ? failure : write_whole_file(folder_ / name, {hash_of(text(name, entry)), entry});
}

void DiskCache::keep(std::string_view key, std::string_view entry) const {
  if (packaged_) {
    packaged_->note(name_of(key), entry);
  }
  if (folder_.empty()) {
    return;
  }
  const std::error_code failure = write(name_of(key), entry);
  if (failure && !has_complained_.exchange(true)) {
    notice("cannot write to the cache '", folder_.string(), "': ", failure.message());
  }
}

void DiskCache::require_writable() const {
  if (folder_.empty()) {
    fail(HXR_ERROR_USAGE, "the cache is turned off");
  }
  const std::string name = name_of("trial");
  std::error_code failure = write(name, "");
  if (failure) {
    fail(HXR_ERROR_USAGE, "cannot write to the cache '", folder_.string(),
         "': ", failure.message());
  }
  fs::remove(folder_ / name, failure);
}

}  // namespace hexrun::core
