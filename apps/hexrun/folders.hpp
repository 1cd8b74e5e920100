// Finds the files of a folder job.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace hexrun::cli {

struct Item {
  std::filesystem::path file;
  std::filesystem::path name;  ///< Within the argument that it came from.
  std::string fault;           ///< If it is not empty, why the item must not be opened.
  bool is_argument = false;    ///< It was named itself, and not found in a folder.
};

/// Is asked about each regular file that is found in a folder.
using IsOwnOutput = std::function<bool(const std::filesystem::path&)>;

/// Each argument that is no folder, and then in order all that lies under each that is. Hidden
/// files, and the command's own outputs, stdout and stderr are left out. Links are followed, but an
/// argument's folders are read once each, and a notice names a link that is not followed. A folder
/// that cannot be read, a pipe and a device are items with a fault.
std::vector<Item> find_items(const std::vector<std::string>& arguments,
                             const IsOwnOutput& is_own_output);

}  // namespace hexrun::cli
