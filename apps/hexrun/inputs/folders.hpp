// Finds the files of a folder job.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace hexrun::cli {

struct InputFile {
  std::filesystem::path file;
  std::filesystem::path name;  ///< The file's path within the folder that was named.
  std::string fault;           ///< If this is not empty, it says why the file must not be opened.
  bool is_argument = false;    ///< The file was named itself, and not found in a folder.
};

/// This is asked about each regular file that is found in a folder.
using IsOwnOutput = std::function<bool(const std::filesystem::path&)>;

/// Lists each argument that is a file, and in order all that lies under each that is a folder.
/// Hidden files, and the command's own outputs, stdout and stderr are left out. Links are followed,
/// but an argument's folders are read once each, and a notice names a link that is not followed. A
/// folder that cannot be read, a pipe and a device are listed with a fault.
std::vector<InputFile> find_input_files(const std::vector<std::string>& arguments,
                                        const IsOwnOutput& is_own_output);

}  // namespace hexrun::cli
