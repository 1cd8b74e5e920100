#include "deploy/word_list.hpp"

#include "text/files.hpp"
#include "text/parsing.hpp"

namespace hexrun::deploy {
namespace {

bool is_utf8_text(std::string_view line) {
  const Json string = line;
  return line.find('\0') == std::string_view::npos &&
         string.dump(-1, ' ', false, Json::error_handler_t::ignore) == dump(string);
}

/// A line of nothing but blanks stands for a space, unless it is at the end. An empty one would
/// shift every later word or not, depending on who added it.
std::vector<std::string> lines_of(std::string_view file) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  file.remove_prefix(file.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  std::vector<std::string> words;
  for (const std::string_view line :
       split(file.substr(0, file.find_last_not_of(" \t\r\n") + 1), '\n')) {
    require(is_utf8_text(line), "line ", words.size() + 1, " is not UTF-8; save the file as UTF-8");
    const std::string_view word = trim(line);
    require(!word.empty() || line.starts_with(' '), "line ", words.size() + 1,
            " is empty; remove it, or give its class a name");
    require(word.find('\r') == std::string_view::npos,
            "its lines end in CR alone; save it with LF or CRLF");
    words.emplace_back(word.empty() ? " " : word);
  }
  return words;
}

}  // namespace

WordList::WordList(const Json& source, const std::string& role) : title_("cannot use " + role) {
  if (source.is_array()) {
    words_ = source;
  } else if (source.is_string()) {
    title_ += text(" '", source.get<std::string>(), "'");
    words_ = in_context([&] { return lines_of(read_file(source.get<std::string>())); }, title_);
  }
}

Json WordList::at(int64_t index) const {
  require(empty() || (index >= 0 && index < std::ssize(words_)), title_, ": it has ", words_.size(),
          " lines, but the model gives the class ", index);
  return empty() ? Json() : Json(words_[index]);
}

void WordList::require_classes(int64_t classes, int64_t unlisted, std::string_view why) const {
  require(empty() || std::ssize(words_) + unlisted == classes, title_, ": it has ", words_.size(),
          " lines, but the output has ", classes, " classes, and each needs one line", why);
}

}  // namespace hexrun::deploy
