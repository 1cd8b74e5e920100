#include "folders.hpp"

#include <deque>
#include <map>

#include "hexrun/error.hpp"
#include "text/display.hpp"
#include "text/files.hpp"

namespace hexrun::cli {
namespace {

namespace fs = std::filesystem;

bool leads_upwards(const fs::path& link) {
  const fs::path target = resolved(link);
  const fs::path holder = resolved(link.parent_path());
  return std::mismatch(target.begin(), target.end(), holder.begin(), holder.end()).first ==
         target.end();
}

class Walk {
 public:
  explicit Walk(const fs::path& left_out) {
    for (const fs::path& path : {left_out, fs::path("/dev/stdout"), fs::path("/dev/stderr")}) {
      if (const std::optional<FileId> id = id_of(path); id && !fs::is_other(path)) {
        left_out_.insert(*id);
      }
    }
  }

  // Links wait, so that a folder that lies under the root is read by its own name.
  std::vector<Item> items_under(const fs::path& root) && {
    enter({root});
    for (; !links_.empty(); links_.pop_front()) {
      const Item& link = links_.front();
      if (leads_upwards(link.file)) {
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

  void add(Item item) {
    if (const std::optional<FileId> id = id_of(item.file); id && left_out_.contains(*id)) {
      if (is_folder(item.file)) {
        notice(text("'", item.file.string(), "' is where the outputs go, and is left out"));
      }
      return;
    }
    std::error_code unknown;  // Opening the file will tell the reason.
    if (!is_folder(item.file)) {
      item.fault = fs::is_other(item.file, unknown) ? "it is a pipe, a socket or a device" : "";
      items_.push_back(std::move(item));
    } else if (fs::is_symlink(item.file, unknown)) {
      links_.push_back(std::move(item));
    } else {
      enter(item);
    }
  }

  std::set<FileId> left_out_;
  std::map<std::optional<FileId>, fs::path> entered_;
  std::deque<Item> links_;
  std::vector<Item> items_;
};

}  // namespace

std::vector<Item> find_items(const std::vector<std::string>& arguments, const fs::path& left_out) {
  std::vector<Item> items;
  for (const fs::path argument : arguments) {
    if (is_folder(argument)) {
      std::ranges::move(Walk(left_out).items_under(argument), std::back_inserter(items));
    } else {
      items.push_back({argument, argument.filename(), "", true});
    }
  }
  return items;
}

}  // namespace hexrun::cli
