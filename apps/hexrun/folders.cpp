#include "folders.hpp"

#include <deque>
#include <map>

#include "hexrun/error.hpp"
#include "text/display.hpp"
#include "text/files.hpp"

namespace hexrun::cli {
namespace {

namespace fs = std::filesystem;

class Walk {
 public:
  explicit Walk(const IsOwnOutput& is_own_output) : is_own_output_(is_own_output) {}

  // Links wait, so that a folder that lies under the root is read by its own name.
  std::vector<Item> items_under(const fs::path& root) && {
    enter({root});
    for (; !links_.empty(); links_.pop_front()) {
      const Item& link = links_.front();
      if (is_within(link.file.parent_path(), link.file)) {
        notice(text("'", link.file.string(), "' leads to a folder that holds it, and is left out"));
      } else {
        enter(link);
      }
    }
    std::ranges::sort(items_, {}, &Item::name);
    return std::move(items_);
  }

 private:
  void enter(const Item& folder) {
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

  void add(Item item) {
    std::error_code unknown;  // Opening the file will tell the reason.
    if (fs::is_other(item.file, unknown)) {
      items_.push_back({item.file, item.name, "it is a pipe, a socket or a device"});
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
  std::deque<Item> links_;
  std::vector<Item> items_;
};

}  // namespace

std::vector<Item> find_items(const std::vector<std::string>& arguments,
                             const IsOwnOutput& is_own_output) {
  std::vector<Item> items;
  for (const fs::path argument : arguments) {
    if (is_folder(argument)) {
      std::ranges::move(Walk(is_own_output).items_under(argument), std::back_inserter(items));
    } else {
      items.push_back({argument, argument.filename(), "", true});
    }
  }
  return items;
}

}  // namespace hexrun::cli
