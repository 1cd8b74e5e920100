// Usage: replay TARGET MUTATIONS FILE...
//
// Tries each file as it is, and then so many seeded mutations of each. It needs no libFuzzer. What
// it is trying is in the file `last-input`, which a crash or a hang leaves behind.
#include <unistd.h>

#include <iostream>

#include "lib/io/files.hpp"
#include "mutation.hpp"
#include "targets.hpp"

namespace hexrun::fuzz {
namespace {

constexpr unsigned kHangSeconds = 60;

std::string mutated(std::string input, uint64_t seed) {
  std::mt19937_64 random(seed);
  const auto blindly = [&](std::string& bytes) {
    const size_t place = random() % (bytes.size() + 1);
    const size_t erased = random() % 8 == 0 ? random() % (bytes.size() + 1) : 1;
    bytes.replace(place, erased, 1, static_cast<char>(random()));
  };
  Mutator mutator(random(), blindly);
  do {
    mutator.mutate(input);
  } while (random() % 3 == 0);
  return input;
}

void replay(const Target& target, uint64_t mutations, std::span<char*> files) {
  const auto is_taken = [&](const std::string& input) {
    write_file("last-input", {input});
    alarm(kHangSeconds);
    return attempt(target, input) ? 1 : 0;
  };
  size_t files_taken = 0;
  size_t mutations_taken = 0;
  for (const std::filesystem::path file : files) {
    const std::string input = read_file(file);
    files_taken += is_taken(input);
    for (uint64_t i = 0; i < mutations; ++i) {
      mutations_taken += is_taken(mutated(input, std::hash<std::string>()(file.filename()) + i));
    }
  }
  std::filesystem::remove("last-input");
  std::cout << files_taken << " of " << files.size() << " files and " << mutations_taken << " of "
            << mutations * files.size() << " mutations gave a result, and the rest a clear error\n";
}

}  // namespace
}  // namespace hexrun::fuzz

int main(int argc, char** argv) {
  using namespace hexrun::fuzz;
  expect(argc > 3, "the arguments are TARGET MUTATIONS FILE...");
  milliseconds = 5000;  // Its files may be whole networks.
  replay(prepare(argv[1]), std::stoull(argv[2]), std::span(argv, argc).subspan(3));
}
