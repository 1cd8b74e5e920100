#include "lib/processing/vocabulary.hpp"

#include "lib/io/files.hpp"
#include "lib/text/parsing.hpp"

namespace hexrun::deploy {
namespace {

bool is_utf8_text(std::string_view line) {
  const Json string = line;
  return line.find('\0') == std::string_view::npos &&
         string.dump(-1, ' ', false, Json::error_handler_t::ignore) == dump(string);
}

/// A line of nothing but blanks stands for a space, unless it is at the end. An empty one would
/// shift every later entry or not, depending on who added it.
std::vector<std::string> lines_of(std::string_view file) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  file.remove_prefix(file.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  std::vector<std::string> entries;
  for (const std::string_view line :
       split(file.substr(0, file.find_last_not_of(" \t\r\n") + 1), '\n')) {
    require(is_utf8_text(line), "line ", entries.size() + 1,
            " is not UTF-8; save the file as UTF-8");
    const std::string_view entry = trim(line);
    require(!entry.empty() || line.starts_with(' '), "line ", entries.size() + 1,
            " is empty; remove it, or give its class a name");
    require(entry.find('\r') == std::string_view::npos,
            "the lines end in CR alone; save the file with LF or CRLF");
    entries.emplace_back(entry.empty() ? " " : entry);
  }
  return entries;
}

}  // namespace

Vocabulary::Vocabulary(const Json& source, const std::string& role)
    : error_context_("cannot use " + role) {
  if (source.is_array()) {
    entries_ = source;
  } else if (source.is_string()) {
    error_context_ += text(" '", source.get<std::string>(), "'");
    entries_ =
        in_context([&] { return lines_of(read_file(source.get<std::string>())); }, error_context_);
  }
}

Json Vocabulary::at(int64_t index) const {
  require(empty() || (index >= 0 && index < std::ssize(entries_)), error_context_,
          ": the list has ", entries_.size(), " lines, but the model gives the class ", index);
  return empty() ? Json() : Json(entries_[index]);
}

void Vocabulary::require_classes(int64_t classes, int64_t unlisted, std::string_view why) const {
  require(empty() || std::ssize(entries_) + unlisted == classes, error_context_, ": the list has ",
          entries_.size(), " lines, but the output has ", classes,
          " classes, and each needs one line", why);
}

}  // namespace hexrun::deploy
