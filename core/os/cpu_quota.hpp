// The CPU time that the process's control groups allow, which its affinity mask does not show.
#pragma once

#include <filesystem>
#include <optional>

namespace hexrun::core {

/// The tightest quota, in CPUs and rounded up. `root` is where /proc and /sys are mounted.
std::optional<size_t> cpu_quota(const std::filesystem::path& root);

}  // namespace hexrun::core
