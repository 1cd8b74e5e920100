// Labels and dictionaries: a list in the deployment, or a UTF-8 file with an entry on each line.
#pragma once

#include "text/json.hpp"

namespace hexrun::deploy {

class WordList {
 public:
  /// `source` is a list, a path, or null for none. `role` is for messages, as in "the labels".
  WordList(const Json& source, const std::string& role);

  bool empty() const { return words_.empty(); }

  /// Null if there are no words.
  Json at(int64_t index) const;

  /// Throws unless there is a word for each class, but for the `unlisted` ones, which `why` names.
  void require_classes(int64_t classes, int64_t unlisted = 0, std::string_view why = "") const;

 private:
  std::string title_;
  std::vector<std::string> words_;
};

}  // namespace hexrun::deploy
