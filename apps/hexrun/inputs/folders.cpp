#include "inputs/folders.hpp"

#include <algorithm>
#include <deque>
#include <map>

#include "hexrun/error.hpp"
#include "lib/io/files.hpp"
#include "text/console.hpp"

namespace hexrun::cli {
namespace {

namespace fs = std::filesystem;

class FolderWalk {
 public:
  explicit FolderWalk(const IsOwnOutput& is_own_output) : is_own_output_(is_own_output) {}

  // Links wait, so that a folder that lies under the root is read by its own name.
  std::vector<InputFile> items_under(const fs::path& root) && {
    enter({root});
    for (; !links_.empty(); links_.pop_front()) {
      const InputFile& link = links_.front();
      if (is_within(link.file.parent_path(), link.file)) {
        notice(text("'", link.file.string(), "' leads to a folder that holds it, and is left out"));
      } else {
        enter(link);
      }
    }
    std::ranges::sort(items_, {}, &InputFile::name);
    return std::move(items_);
  }

 private:
  void enter(const InputFile& folder) {
    const auto [first, is_new] = entered_.emplace(id_of(folder.file), folder.file);
    if (!is_new) {
      notice(text("'", folder.file.string(), "' is the folder '", first->second.string(),
                  "', which is read once"));
      return;
    }
    std::set<fs::path> entries;
    try {
      entries = entries_of(folder.file);
    } catch (const Error& error) {
      items_.push_back({folder.file, folder.name, error.what()});
    }
    for (const fs::path& entry : entries) {
      add({entry, folder.name / entry.filename()});
    }
  }

  bool is_own(const fs::path& file) const {
    const std::optional<FileId> id = id_of(file);
    return id && (id == stdout_ || id == stderr_ || is_own_output_(file));
  }

  void add(InputFile item) {
    std::error_code unknown;  // Opening the file will tell the reason.
    if (fs::is_other(item.file, unknown)) {
      items_.push_back({item.file, item.name,
                        "the path is a pipe, a socket or a device, but a file is expected"});
    } else if (!is_folder(item.file)) {
      if (!is_own(item.file)) {
        items_.push_back(std::move(item));
      }
    } else if (fs::is_symlink(item.file, unknown)) {
      links_.push_back(std::move(item));
    } else {
      enter(item);
    }
  }

  const IsOwnOutput& is_own_output_;
  std::optional<FileId> stdout_ = id_of("/dev/stdout");
  std::optional<FileId> stderr_ = id_of("/dev/stderr");
  std::map<std::optional<FileId>, fs::path> entered_;
  std::deque<InputFile> links_;
  std::vector<InputFile> items_;
};

}  // namespace

std::vector<InputFile> find_input_files(const std::vector<std::string>& arguments,
                                        const IsOwnOutput& is_own_output) {
  std::vector<InputFile> items;
  for (const fs::path argument : arguments) {
    if (is_folder(argument)) {
      std::ranges::move(FolderWalk(is_own_output).items_under(argument), std::back_inserter(items));
    } else {
      items.push_back({argument, argument.filename(), "", true});
    }
  }
  return items;
}

}  // namespace hexrun::cli
