#include "os/machine_state.hpp"

#include <unistd.h>

#include <fstream>

namespace hexrun::core {

std::string stamp_of(const std::filesystem::path& file) {
  std::error_code ignored;  // A file that is missing has a time of its own.
  const auto time = std::filesystem::last_write_time(file, ignored);
  return file.string() + std::to_string(time.time_since_epoch().count());
}

std::string machine_state() {
  std::string state;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> state;
  state += stamp_of("/etc/ld.so.cache") + stamp_of("/dev") + std::to_string(geteuid());
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable) {
    const std::string_view entry = *variable;
    const std::string_view name = entry.substr(0, entry.find('='));
    if (name != "_" && name != "PWD" && name != "OLDPWD" && name != "SHLVL") {
      state += entry;
    }
  }
  return state;
}

}  // namespace hexrun::core
