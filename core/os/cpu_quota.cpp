#include "os/cpu_quota.hpp"

#include <fstream>
#include <string>

namespace hexrun::core {
namespace {

namespace fs = std::filesystem;

/// Version 2 keeps "QUOTA PERIOD" in one file and version 1 in two. No limit is "max" or -1.
std::optional<size_t> quota_of(const fs::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) {
    return std::nullopt;
  }
  return (quota + period - 1) / period;
}

}  // namespace

std::optional<size_t> cpu_quota(const fs::path& root) {
  std::optional<size_t> tightest;
  std::ifstream memberships(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(memberships, id, ':') && std::getline(memberships, controllers, ':') &&
         std::getline(memberships, path)) {
    // Every ancestor limits too. In a container, only the top of the path may be mounted.
    fs::path group = root / "sys/fs/cgroup" / controllers;
    for (const fs::path& part : fs::path(path)) {
      group /= part.relative_path();
      if (const auto quota = quota_of(group)) {
        tightest = std::min(*quota, tightest.value_or(*quota));
      }
    }
  }
  return tightest;
}

}  // namespace hexrun::core
