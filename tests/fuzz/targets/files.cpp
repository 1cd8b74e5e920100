// The small formats, which also have a writer to be checked against.
#include "lib/io/files.hpp"

#include "base/disk_cache.hpp"
#include "lib/tensors/npy.hpp"
#include "targets.hpp"

namespace hexrun::fuzz {

void try_npy(std::string_view input) {
  require(is_npy(input), "it is no .npy file");
  const Array read = parse_npy(input);
  write_npy(scratch_folder() / "again.npy", read.view());
  const Array again = parse_npy(read_file(scratch_folder() / "again.npy"));
  expect(again.dtype == read.dtype && again.shape == read.shape && again.bytes == read.bytes,
         "an array is read as it was written");
}

/// The parts are a key, an entry, and damage: bytes that are added to the file's, modulo 256.
void try_cache(std::string_view input) {
  std::map<uint32_t, std::string_view> parts;
  parts.merge(parts_of(input));
  const std::filesystem::path folder = scratch_folder() / "cache";
  std::filesystem::remove_all(folder);
  const core::DiskCache cache(folder);
  cache.keep(parts[1], parts[2]);
  expect(cache.find(parts[1]) == parts[2], "an entry is found as it was kept");

  const std::filesystem::path file = *entries_of(folder).begin();
  const std::string whole = read_file(file);
  std::string damaged = whole;
  damaged.resize(parts[3].size());
  std::ranges::transform(damaged, parts[3], damaged.begin(), std::plus<char>());
  write_file(file, {damaged});
  expect(cache.find(parts[1]).has_value() == (damaged == whole), "a damaged entry is a miss");
}

}  // namespace hexrun::fuzz
