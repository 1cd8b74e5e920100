// Finds the files of a folder job.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace hexrun::cli {

struct Item {
  std::filesystem::path file;
  std::filesystem::path name;  ///< Within the argument that it came from.
  std::string fault;           ///< If it is not empty, why the item must not be opened.
  bool is_argument = false;    ///< It was named itself, and not found in a folder.
};

/// Each argument that is no folder, and then in order all that lies under each that is. Hidden
/// files, the output `left_out` and the command's own stdout and stderr are left out. Links are
/// followed, but an argument's folders are read once each, and a notice names a link that is not
/// followed. A folder that cannot be read, a pipe and a device are items with a fault.
std::vector<Item> find_items(const std::vector<std::string>& arguments,
                             const std::filesystem::path& left_out = {});

}  // namespace hexrun::cli
